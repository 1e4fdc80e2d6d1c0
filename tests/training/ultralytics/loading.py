"""The same pictures, loaded by us and by stock Ultralytics."""

import random

import numpy as np
import torch

from yolotune.training.ultralytics.containment import contained
from yolotune.training.ultralytics.loader import EpochLoader
from yolotune.training.ultralytics.pictures import Pictures
from yolotune.training.ultralytics.resolution import read_data

# isort: split
from ultralytics.cfg import get_cfg
from ultralytics.data.build import build_dataloader, build_yolo_dataset
from ultralytics.data.dataset import ClassificationDataset


def seed_all(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def open_pictures(data, task, **options):
    with contained():
        return Pictures(read_data(data, task), 10**9, 1, **options)


def our_loader(pictures, task, settings, *, seed=0, batch=4, workers=0, restart_epoch=None, **options):
    seed_all(seed)
    with contained():
        dataset = pictures.dataset("train", get_cfg(overrides={"task": task} | settings), batch, 32)
    order = build_dataloader(dataset, batch, 0, shuffle=not settings.get("rect"), device="cpu")
    options = {"device": torch.device("cpu")} | options
    return EpochLoader(order, seed=seed, workers=workers, restart_epoch=restart_epoch, **options)


def stock_loader(data, task, settings, *, seed=0, batch=4):
    seed_all(seed)
    args = get_cfg(overrides={"task": task} | settings)
    with contained():
        described = read_data(data, task)
        if task == "classify":
            dataset = ClassificationDataset(described["train"], args, augment=True)
        else:
            dataset = build_yolo_dataset(args, described["train"], batch, described)
    return build_dataloader(dataset, batch, 0, shuffle=not args.rect, device="cpu")


def batches(loader, epochs):
    loaded = []
    for epoch in epochs:
        loader.epoch = epoch
        loaded += loader
    loader.close()
    return loaded


def differing(ours, theirs, but=()):
    """The names of what is not equal, bit for bit."""
    return {
        name
        for mine, other in zip(ours, theirs, strict=True)
        for name in (mine.keys() | {key for key, value in other.items() if torch.is_tensor(value)}) - set(but)
        if not torch.equal(mine[name].double(), other[name].double())
    }
