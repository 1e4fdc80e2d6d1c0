"""A folder of pictures for each class, with or without train, val and test folders above them."""

import os

from yolotune.data.formats.yolo_files import pictures_in
from yolotune.data.listing import SPLIT_WORDS, Listing, Sample
from yolotune.data.problems import Problems, UnusableError
from yolotune.data.tree import Tree, fold
from yolotune.domain.record import Split

_NOT_CLASSES = {"images", "labels", "annotations", "jpegimages"}


def read(tree: Tree, problems: Problems) -> Listing | None:
    if tree.named:
        return None
    top = tree.folder(tree.base).folders
    homes: dict[str, Split | None] = {name: SPLIT_WORDS[name.lower()] for name in top if name.lower() in SPLIT_WORDS}
    if "train" not in homes.values():
        homes = {"": None}
    folders = {home: tree.folder(os.path.normpath(f"{tree.base}/{home}")).folders for home in homes}
    known = {name for home, split in homes.items() if split in ("train", None) for name in folders[home]}
    if not known or _NOT_CLASSES & set(map(fold, known)):
        return None
    spelling = {fold(name): name for name in sorted(known)} | {name: name for name in known}

    found: list[tuple[str, str, str, Split | None]] = []
    for path in pictures_in(tree, tree.base, problems):
        steps = path[len(tree.base) + 1 :].split("/")
        home = "" if "" in homes else steps.pop(0)
        if home in homes and len(steps) > 1:
            label = spelling.get(steps[0]) or spelling.setdefault(fold(steps[0]), steps[0])
            folder, name = os.path.split(path)
            found.append((label, folder, name, homes[home]))
        else:
            problems.warn("unlabelled-picture", tree.name(path), "left out, because it is in no class folder.")
    if not found:
        return None
    classes = sorted(known | {label for label, *_ in found})
    if len(classes) < 2:
        message = "this is the only class folder, and no label files were found. Classification needs two classes."
        raise UnusableError("unknown-format", classes[0], message)

    index = {name: number for number, name in enumerate(classes)}
    samples = [  # torchvision's ImageFolder goes by class, then folder, then name
        Sample(tree.name(f"{folder}/{name}"), f"{folder}/{name}", split, labels=index[label])
        for label, folder, name, split in sorted(found, key=lambda item: item[:3])
    ]
    names = [tree.name(f"{tree.base}/{name}") for name in classes]
    like_stock = names == classes and _stock_understands(tree, homes, folders, classes)
    return Listing("class-folders", names, samples, stock=tree.base if like_stock else None)


def _stock_understands(
    tree: Tree, homes: dict[str, Split | None], folders: dict[str, list[str]], classes: list[str]
) -> bool:
    if "train" not in homes or "training" in homes or not homes.keys() & {"val", "valid", "validation", "test"}:
        return False
    with os.scandir(f"{tree.base}/train") as entries:  # Ultralytics takes a hidden folder for a class
        stock_classes = sorted(entry.name for entry in entries if entry.is_dir())
    return stock_classes == classes and all(set(names) <= set(classes) for names in folders.values())
