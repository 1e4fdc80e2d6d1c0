"""The deployment's files, and the programs that read them."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm/yolotune"
EXAMPLES = sorted((ROOT / "deploy/values").glob("*.yaml"))
IMAGE = "--set=image.repository=registry.example.org/yolotune"


def tool(name):
    found = shutil.which(name, path=ROOT / ".tools/bin") or shutil.which(name)
    return str(Path(found).resolve()) if found else pytest.fail(f"These tests need {name}. Run scripts/install-tools.")


def run(name, *arguments, **options):
    done = subprocess.run([tool(name), *map(str, arguments)], capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout


def by_name(manifests):
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(manifests) if each}


def render(*arguments, **values):
    """The objects of the release `yolotune` in the namespace `lab`, by kind and name."""
    command = ["template", "yolotune", CHART, "--namespace=lab", IMAGE, *arguments, "--values=-"]
    return by_name(run("helm", *command, input=yaml.safe_dump(values)))


def dockerfile():
    """Its stages, each a list of instructions and their arguments."""
    stages = []
    for instruction, rest in re.findall(r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.M):
        if instruction == "FROM":
            stages.append([])
        elif stages:
            stages[-1].append((instruction, rest))
    return stages


def assignments(text):
    return dict(word.split("=", 1) for word in shlex.split(text))


def image_environment(prefix):
    """As if the image's Python environment were at `prefix`."""
    (text,) = (rest for instruction, rest in dockerfile()[-1] if instruction == "ENV")
    return assignments(text.replace("/opt/yolotune", str(prefix)))
