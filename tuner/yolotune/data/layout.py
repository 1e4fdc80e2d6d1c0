"""Writes a dataset in the plain layout that Ultralytics trains on."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import yaml

from yolotune.data import pictures
from yolotune.data.ignored import painted_over
from yolotune.data.listing import PICTURE_SUFFIXES, Listing
from yolotune.data.progress import Progress, counted
from yolotune.data.scan import Item
from yolotune.data.tree import stem, suffix
from yolotune.domain.record import Task

DESCRIPTION = "data.yaml"


def model_settings(listing: Listing, task: Task) -> dict[str, object]:
    """What a dataset's YAML file tells the model, apart from where the pictures are."""
    settings: dict[str, object] = {"names": dict(enumerate(listing.classes))}
    if listing.channels != 3:
        settings["channels"] = listing.channels
    if task == "pose":
        keys = ("kpt_shape", "flip_idx", "kpt_oks_sigmas")
        settings |= {key: list(value) for key in keys if (value := getattr(listing, key))}
    return settings


def write_layout(root: Path, listing: Listing, items: list[Item], task: Task, progress: Progress) -> None:
    sizes = Counter(item.split for item in items)
    for split in sizes:
        # Every split gets every class folder, even an empty one, since classes are numbered by their folders.
        classes = [f"{split}/{name}" for name in listing.classes]
        for folder in classes if task == "classify" else [f"images/{split}", f"labels/{split}"]:
            (root / folder).mkdir(parents=True)
    if task != "classify":
        description = {split: f"images/{split}" for split in sorted(sizes)} | model_settings(listing, task)
        (root / DESCRIPTION).write_text(yaml.safe_dump(description, sort_keys=False))

    digits = len(str(len(items)))
    for number, item in enumerate(counted(items, "Preparing", progress)):
        # Ultralytics loads in order of name, so the number keeps the order of the original.
        name = f"{number:0{digits}d}_{re.sub(r'[^A-Za-z0-9._-]', '_', stem(item.name))[:150]}"
        if task == "classify":
            folder = f"{root}/{item.split}/{listing.classes[int(item.rows[0][0])]}"
        else:
            folder = f"{root}/images/{item.split}"
            with open(f"{root}/labels/{item.split}/{name}.txt", "w") as file:
                for row in item.rows:  # nine digits always give the same float32 back
                    file.write(" ".join([f"{value:.9g}" for value in row]) + "\n")
        if item.header.rewrite or item.ignored:
            picture = painted_over(pictures.upright(item.path), item.ignored, item.rows)
            pictures.save(picture, Path(folder, name + (item.header.rewrite or ".jpg")))
        else:
            os.symlink(item.path, f"{folder}/{name}{suffix(item.path)}")


def copy_layout(root: Path, folder: Path) -> None:
    """With pictures in place of links, and without the caches that training leaves."""
    for place, _, names in os.walk(root):
        target = folder / os.path.relpath(place, root)
        target.mkdir(exist_ok=True)
        for name in names:
            if suffix(name) in (*PICTURE_SUFFIXES, ".txt", ".yaml"):
                shutil.copyfile(Path(place, name), target / name)  # edits to a hard link would reach the original
