"""The Dockerfile's install steps, run in an empty folder that stands for /opt."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.deploy.tools import ROOT, assignments, dockerfile, image_environment, tool

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

_IMPORT_EVERYTHING = """
import sys, cv2, mlflow, yolotune_server.serve, yolotune.engine.driver, yolotune.training.ultralytics.family, yolotune
from importlib.resources import files
assert yolotune.__file__.startswith(sys.prefix), yolotune.__file__
assert (files("yolotune_server") / "web/templates/base.html").is_file()
assert (files("yolotune") / "training/ultralytics/pico.yaml").is_file()
assert not any(name in open("/proc/self/maps").read() for name in ("libGL.", "libglib"))
"""


def context(folder):
    """What .dockerignore lets through."""
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
        copy(ROOT / name, folder / name)
    return folder


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


def test_the_install_steps_give_a_working_environment(tmp_path):
    sources, opt = context(tmp_path / "context"), tmp_path / "opt"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VIRTUAL_ENV"))}
    environment["PATH"] = f"{Path(sys.base_prefix, 'bin')}:/usr/bin:/bin"
    build, package, _ = dockerfile()
    for instruction, text in build + package:
        text = text.replace("/opt/", f"{opt}/")
        if instruction in ("ARG", "ENV"):
            environment |= assignments(text)
        elif instruction == "WORKDIR":
            (here := Path(text)).mkdir()
        elif instruction == "COPY":
            *names, target = text.split()
            for name in names:
                copy(sources / name, here / (Path(name).name if target == "./" else target))
        else:
            assert instruction == "RUN"
            command = re.sub(r"^--mount=type=cache\S*", "", text)
            subprocess.run(command, shell=True, env=environment, cwd=here if "uv pip" in text else sources, check=True)
    shutil.copytree(opt / "package", opt / "yolotune", dirs_exist_ok=True)
    for unused in ("source", "package", "uv"):
        shutil.rmtree(opt / unused)

    def in_image(*command):
        """With no network, and nowhere to write but /tmp and /cache."""
        sandbox = [tool("bwrap"), "--unshare-net", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        for path in ("/usr", "/bin", "/lib", "/lib64", "/etc", sys.base_prefix, opt):
            sandbox += ["--ro-bind-try", path, path]
        sandbox += ["--tmpfs", "/cache", "--remount-ro", "/", "--chdir", "/tmp"]
        return subprocess.check_output([*sandbox, *command], env=image_environment(opt / "yolotune"), text=True)

    assert "serve" in in_image("yolotune", "--help")
    assert version("ray") in in_image("ray", "--version")
    in_image("python", "-c", _IMPORT_EVERYTHING)
    assert list((opt / "yolotune").glob("lib/*/site-packages/torch/nn/__pycache__/functional.*.pyc"))
    shutil.rmtree(opt)
