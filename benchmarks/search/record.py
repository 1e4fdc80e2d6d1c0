"""Records a fine-tuning table: a model is trained on one dataset, then tuned on a slice of another with many settings.

finetune.parquet is this recording, made with pico.yaml from Roboflow's Chess Pieces (public domain) and from BCCD
(github.com/Shenggan/BCCD_Dataset, MIT; pictures and labels by cosmicad and akshaylamba).
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

import pandas as pd
from scipy.stats import qmc

from yolotune.data.prepare import prepare
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.job import Job
from yolotune.training.protocol import WEIGHTS, Run
from yolotune.training.ultralytics import family

EPOCHS, IMGSZ, SMALL = 20, 96, 64
PICTURES = {"train": 56, "val": 28, "test": 4}
AXES = ["lr0", "lrf", "warmup_epochs", "augmentation", "freeze"]
AUGMENTATION = {"mosaic": 1.0, "scale": 0.7, "translate": 0.15, "hsv_s": 0.9, "hsv_v": 0.5}
PRETRAINING = {"optimizer": "AdamW", "lr0": 0.01, "warmup_bias_lr": 0.0}


def settings_at(point: dict[str, float], backbone: int) -> dict:
    return {
        "optimizer": "AdamW",
        "lr0": 3e-4 * 300 ** point["lr0"],
        "lrf": 0.01 * 100 ** point["lrf"],
        "warmup_epochs": 6 * point["warmup_epochs"],
        "freeze": int(point["freeze"] * (backbone + 1)),
        **{name: most * point["augmentation"] for name, most in AUGMENTATION.items()},
    }


def _prepare(data: Path | str, work: Path):
    return prepare(str(data), task="detect", imgsz=IMGSZ, seed=0, cache=work / "cache")


def _open(model: Path, prepared, **job):
    setup = family.resolve(Job(data="table", **job), model, prepared.data, prepared.dataset)
    return setup, family.open_trainer(setup, model, prepared.data, gpu=False, threads=1)


def _pretrain(model: Path, data: str, work: Path) -> Path:
    if not (work / WEIGHTS).is_file():
        setup, trainer = _open(model, _prepare(data, work), epochs=60, imgsz=128, train={"nbs": 16})
        trainer.train(Run(setup.arguments(PRETRAINING), 0, setup.epochs, work, keep_weights=True), lambda _: True)
    return work / WEIGHTS


def _slice(data: str, work: Path, share: float):
    described = _prepare(data, work).export(work / f"slice-{share:g}")
    for split, count in (PICTURES | {"train": round(share * PICTURES["train"])}).items():
        pictures = sorted((described.parent / "images" / split).iterdir())
        for picture in set(pictures) - set(pictures[:: max(1, len(pictures) // count)][:count]):
            picture.unlink()
            (described.parent / "labels" / split / f"{picture.stem}.txt").unlink(missing_ok=True)
    return _prepare(described, work)


def options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--pretrain-on", required=True)
    parser.add_argument("--tune-on", required=True)
    parser.add_argument("--work", type=Path, required=True, help="a scratch folder; the same command continues")
    parser.add_argument("--table", type=Path, default=Path(__file__).with_name("finetune.parquet"))
    parser.add_argument("--configs", type=int, default=160)
    return parser


def record(given: argparse.Namespace, stop: int = EPOCHS, fidelity: Fidelity = FULL, share: float = 1) -> pd.DataFrame:
    """Up to epoch `stop`, on this share of the training pictures."""
    weights = _pretrain(given.model, given.pretrain_on, given.work)
    train = {"batch": 8, "nbs": 8, "close_mosaic": 2}
    setup, trainer = _open(weights, _slice(given.tune_on, given.work, share), epochs=EPOCHS, imgsz=IMGSZ, train=train)
    backbone = max(setup.space.dimensions["freeze"].choices)
    rows = []
    points = qmc.Sobol(len(AXES), seed=0).random_base2(math.ceil(math.log2(given.configs)))[: given.configs]
    for number, units in enumerate(points.tolist()):
        point = dict(zip(AXES, units, strict=True))
        settings = settings_at(point, backbone)
        saved = given.work / f"{number}-{stop}-{fidelity.schedule}-{fidelity.imgsz}-{share:g}.json"
        if not saved.is_file():
            curve: list[float] = []
            with tempfile.TemporaryDirectory() as folder:
                run = Run(setup.arguments(settings), 0, stop, Path(folder), fidelity=fidelity)
                trainer.train(run, lambda epoch, curve=curve: not curve.append(epoch.objective))
            saved.write_text(json.dumps(curve + [math.nan] * (stop - len(curve))))
        described = {"task": "finetune", "config_id": number, **{f"x_{name}": point[name] for name in AXES}} | settings
        rows += [described | {"epoch": n, "value": value} for n, value in enumerate(json.loads(saved.read_text()), 1)]
    return pd.DataFrame(rows)


if __name__ == "__main__":
    arguments = options().parse_args()
    small = record(arguments, fidelity=Fidelity(imgsz=SMALL))
    record(arguments).assign(value_small=small["value"]).to_parquet(arguments.table, compression="zstd")
