"""Each published method beside asha-bo at equal compute, on real pictures, at a size that fits one core.

python -m benchmarks.methods --detect DATA --classify DATA --out DIR [--only NAME ...] [--kill NAME ...] [--json]

Every job goes through `yolotune run`, so the same command again continues where it stopped. A job named by --kill is
ended with SIGKILL halfway, and then continued. The detection data is YOLO's images/SPLIT and labels/SPLIT.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path
from statistics import fmean

import yaml

from benchmarks.stock import in_new_process, quiet_stock
from yolotune.domain.errors import InputError
from yolotune.domain.status import Status
from yolotune.local.folder import open_job

PICTURES = {"train": 64, "val": 24, "test": 48}
SHARED = {"confirm_seeds": 2, "resources": {"cpus": 1, "max_parallel": 1}}
PICO = str(files("yolotune") / "training/ultralytics/pico.yaml")
DETECT = {"model": "start.pt", "imgsz": 96, "epochs": 8, "budget": 16, "train": {"nbs": 8, "close_mosaic": 2}}
CLASSIFY = {"model": "timm:resnet18", "imgsz": 64, "epochs": 10, "budget": 14, "objective": "top1"}
FROZEN = ["timm:densenet121", "timm:resnet18", "timm:vgg16"]
CONTESTANTS = {"model": [*FROZEN, "cnn:plain", "yolov8n-cls.yaml"]}

JOBS = {
    "asha-bo": ("detect", DETECT),
    "optimizer-random": ("detect", DETECT | {"recipe": "optimizer-random"}),
    "genetic": ("detect", DETECT | {"recipe": "genetic"}),
    "factorial": ("detect", DETECT | {"recipe": "factorial"}),
    "asha-bo-harmonic": ("detect", DETECT | {"objective": "harmonic"}),
    "de-mfo-bo": ("detect", DETECT | {"recipe": "de-mfo-bo", "options": {"short_epochs": 2}}),
    "asha-bo-classify": ("classify", CLASSIFY | {"train": {"views": 1}}),
    "compare-models": (
        "classify",
        CLASSIFY
        | {"recipe": "compare-models", "space": CONTESTANTS | {"views": {"choices": [1], "when": {"model": FROZEN}}}},
    ),
}


def sliced(data: Path, folder: Path) -> Path:
    """Evenly spaced by name."""
    if not (folder / "data.yaml").exists():
        for split, count in PICTURES.items():
            pictures = sorted((data / "images" / split).iterdir())
            for picture in (pictures[step * len(pictures) // count] for step in range(count)):
                copy_labelled(picture, data, folder)
        shutil.copyfile(data / "data.yaml", folder / "data.yaml")
    return folder


def pretrain(data: Path, out: Path) -> None:
    """On the training pictures that the slice leaves out. From scratch, trainings as short as these all score 0."""
    quiet_stock(out / "stock")
    from ultralytics import YOLO

    used = {picture.name for picture in (out / "slice/images/train").iterdir()}
    for picture in (data / "images/train").iterdir():
        if picture.name not in used:
            copy_labelled(picture, data, out / "rest")
    names = yaml.safe_load((data / "data.yaml").read_bytes())["names"]
    (out / "rest/data.yaml").write_text(
        yaml.safe_dump({"train": "images/train", "val": "images/train", "names": names})
    )
    settings = {"imgsz": 96, "epochs": 8, "batch": 8, "nbs": 8, "optimizer": "AdamW", "lr0": 0.005, "cache": "ram"}
    quietly = {"val": False, "plots": False, "workers": 0, "device": "cpu", "amp": False, "exist_ok": True}
    YOLO(PICO).train(data=out / "rest/data.yaml", project=out, name="stock", **settings, **quietly)
    shutil.copyfile(out / "stock/weights/last.pt", out / "start.pt")


def copy_labelled(picture: Path, data: Path, folder: Path) -> None:
    for file in (picture, data / "labels" / picture.parent.name / f"{picture.stem}.txt"):
        (folder / file.parent.relative_to(data)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / file.relative_to(data))


def run(job: dict, out: Path, kill: bool) -> None:
    file = out.with_suffix(".yaml")
    file.write_text(yaml.safe_dump(job, sort_keys=False))
    command = [str(Path(sys.executable).with_name("yolotune")), "run", str(file), "--out", str(out)]
    if kill and not out.exists():
        with subprocess.Popen(command, stdout=sys.stderr) as process:
            while process.poll() is None and not is_halfway(out):
                time.sleep(0.5)
            process.kill()
        print(f"{out.name}: killed, with status {process.returncode}", file=sys.stderr)
    subprocess.run(command, stdout=sys.stderr, check=True)


def is_halfway(out: Path) -> bool:
    try:
        status = open_job(out).read(Status)
    except InputError:  # it has not begun
        return False
    return bool(status and status.progress and 2 * status.progress.spent_epochs >= status.progress.planned_epochs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--detect", "--classify", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--kill", nargs="+", choices=JOBS, default=[])
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    out = arguments.out.absolute()
    data = {"detect": sliced(arguments.detect, out / "slice"), "classify": arguments.classify.absolute()}
    if not (out / "start.pt").exists():
        in_new_process(pretrain, arguments.detect, out)
    results = {}
    print(f"{'':18}{'trials':>7}{'trainings':>10}{'baseline':>10}{'tuned':>7}  {'95% interval':18}verdict")
    for name in arguments.only:
        task, job = JOBS[name]
        if not (file := out / name / "result.json").exists():
            run({"data": str(data[task])} | SHARED | job, out / name, name in arguments.kill)
        result = results[name] = json.loads(file.read_bytes())
        found, spent = result["comparison"], result["spent"]["full_trainings"]
        interval = "{:+.3f} to {:+.3f}".format(*found["interval"]) if found["interval"] else ""
        scores = f"{fmean(found['baseline']):10.3f}{fmean(found['tuned']):7.3f}"
        print(f"{name:18}{result['trials']:7}{spent:10.1f}{scores}  {interval:18}{result['verdict']}", flush=True)
    if arguments.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
