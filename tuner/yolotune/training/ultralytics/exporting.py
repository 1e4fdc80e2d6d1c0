"""What a user needs to repeat a trial without yolotune."""

import inspect
import re
from dataclasses import asdict
from types import ModuleType

from yolotune.domain import plateau
from yolotune.domain.families.ultralytics import FACTORS, OPT_INS
from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.domain.usage import REPEAT, SETTINGS, Usage
from yolotune.training.protocol import Export
from yolotune.training.ultralytics import additions, architecture, repeat

_SCRIPTS = {"train": repeat, "additions": additions, "architecture": architecture, "plateau": plateau}


def stock_settings(setup: Setup, config: Config, *, model: str, data: str) -> Config:
    """For `yolo train cfg=FILE`, where FILE's settings stand in for those on the command line.

    Factors that change the training stay in, so stock refuses the file and does not train something else.
    """
    job: Config = {"task": setup.dataset.task, "mode": "train", "model": model, "data": data}
    settings = job | {"epochs": setup.epochs, "imgsz": setup.imgsz} | setup.arguments(config)
    idle: Config = asdict(plateau.Plateau()) | {"pad": False}
    if settings["model"] in (model, setup.baseline.get("model")):
        idle |= {name: value for name, value in setup.defaults.items() if name in FACTORS}
    if not settings.get("lr_patience"):
        settings.pop("lr_factor", None)
    return {
        name: value for name, value in settings.items() if name not in OPT_INS and (name, value) not in idle.items()
    }


def export(setup: Setup, config: Config, *, model: str, data: str) -> Export:
    settings, stock = stock_settings(setup, config, model=model, data=data), Usage()
    if not settings.keys() & FACTORS.keys():
        return Export(settings, stock.train, stock.use)
    files = {f"{REPEAT}/{name}.py": _standing_alone(module).encode() for name, module in _SCRIPTS.items()}
    return Export(settings, f"python {REPEAT}/train.py {SETTINGS}", stock.use, files)


def _standing_alone(module: ModuleType) -> str:
    """Its source, importing the other scripts from beside it. What else they import of yolotune is for annotations."""

    def replace(found: re.Match[str]) -> str:
        return f"from {found[1]} import {found[2]}\n" if found[1] in _SCRIPTS else ""

    source = re.sub(r"(?m)^from yolotune[\w.]*\.(\w+) import (.+)\n", replace, inspect.getsource(module))
    return source.replace('"""\n\n', '"""\n\nfrom __future__ import annotations\n\n', 1)  # after the docstring
