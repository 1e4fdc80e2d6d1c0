"""Stock Ultralytics for the benchmarks: in a process of its own, with its fastest ordinary settings, and offline."""

import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

FAST = {"cache": "ram", "plots": False, "save": False}


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def quiet_stock(folder: Path, raytune: bool = False) -> None:
    """Call before Ultralytics is imported. Whatever it writes then goes into the folder."""
    from matplotlib import font_manager

    (folder / "Ultralytics").mkdir(parents=True, exist_ok=True)
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # only plots use them, but stock would download them
        shutil.copyfile(font_manager.findfont("DejaVu Sans"), folder / "Ultralytics" / font)
    os.environ.update(YOLO_CONFIG_DIR=str(folder), YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    os.chdir(folder)
    os.dup2(2, 1)  # its progress bars
    from ultralytics import settings

    settings.update(dict.fromkeys(["sync", "clearml", "comet", "dvc", "mlflow", "wandb"], False), raytune=raytune)
