"""A folder of pictures for each class, with or without train, val and test folders above them."""

import os

from yolotune.data.formats.yolo_files import pictures_in
from yolotune.data.listing import SPLIT_WORDS, Listing, Sample, split_named
from yolotune.data.problems import Problems, UnusableError, plain
from yolotune.data.tree import Tree, fold, suffix
from yolotune.domain.record import Split

_NOT_CLASSES = {"images", "labels", "annotations", "jpegimages", "image", "img", "imgs"}
_NO_CLASS = {"no_label", "unlabeled", "unlabelled"}  # as CVAT and Roboflow call it


def read(tree: Tree, problems: Problems) -> Listing | None:
    if tree.named:
        return None
    homes = _find_splits(tree)
    folders = {home: tree.folder(os.path.normpath(f"{tree.base}/{home}")).folders for home in homes}
    known = {name for home, split in homes.items() if split in ("train", None) for name in folders[home]}
    known = {name for name in known if fold(name) not in _NO_CLASS}
    # Folders called train and valid are splits, whose labels are in a format that we do not read.
    if not known or _NOT_CLASSES & set(map(fold, known)) or len(SPLIT_WORDS.keys() & map(fold, known)) > 1:
        return None
    spelling = {fold(name): name for name in sorted(known)} | {name: name for name in known}

    found: list[tuple[str, str, str, Split | None]] = []
    for path in pictures_in(tree, tree.base, problems):
        below = path[len(tree.base) + 1 :]
        home = next((home for home in homes if below.startswith(home + "/")), "")
        steps = below.removeprefix(home + "/").split("/")
        if home in homes and len(steps) > 1 and fold(steps[0]) not in _NO_CLASS:
            label = spelling.get(steps[0]) or spelling.setdefault(fold(steps[0]), steps[0])
            folder, name = os.path.split(path)
            found.append((label, folder, name, homes[home]))
        else:
            problems.warn("unlabelled-picture", tree.name(path), "left out, because it is in no class folder.")
    if not found:
        return None
    notes = {path[:-5]: path for path in tree.files if suffix(path) == ".json"}
    beside = [notes[key] for _, folder, name, _ in found if (key := f"{folder}/{name.rpartition('.')[0]}") in notes]
    if beside and b'"shapes"' in tree.read(beside[0]):
        message = "LabelMe's labels are not read. Convert them to YOLO or COCO."
        raise UnusableError("unknown-format", tree.name(beside[0]), message)
    classes = sorted(known | {label for label, *_ in found})
    if len(classes) < 2:
        message = "this is the only class folder, and no label files were found. Classification needs two classes."
        raise UnusableError("unknown-format", plain(classes[0]), message)

    index = {name: number for number, name in enumerate(classes)}
    samples = [  # torchvision's ImageFolder goes by class, then folder, then name
        Sample(tree.name(f"{folder}/{name}"), f"{folder}/{name}", split, labels=index[label])
        for label, folder, name, split in sorted(found, key=lambda item: item[:3])
    ]
    like_stock = list(map(plain, classes)) == classes and _stock_understands(tree, homes, folders, classes)
    return Listing("class-folders", classes, samples, stock=tree.base if like_stock else None)


def _find_splits(tree: Tree) -> dict[str, Split | None]:
    """The folders that hold class folders. A folder of pictures that is called `train` is itself a class."""
    homes: dict[str, Split | None] = {}
    for name in tree.folder(tree.base).folders:
        inside = tree.folder(f"{tree.base}/{name}").folders
        if inside and (split := split_named(name)):
            homes[f"{name}/{name}" if inside == [name] else name] = split  # doubled by unzipping
    return homes or {"": None}


def _stock_understands(
    tree: Tree, homes: dict[str, Split | None], folders: dict[str, list[str]], classes: list[str]
) -> bool:
    if "train" not in homes or len(homes) < 2 or homes.keys() - {"train", "val", "valid", "validation", "test"}:
        return False
    with os.scandir(f"{tree.base}/train") as entries:  # Ultralytics takes a hidden folder for a class
        stock_classes = sorted(entry.name for entry in entries if entry.is_dir())
    return stock_classes == classes and all(set(names) <= set(classes) for names in folders.values())
