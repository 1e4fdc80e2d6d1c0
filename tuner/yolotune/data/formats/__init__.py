"""Dataset formats, recognised from the files. A reader returns None for a dataset that is not of its format."""

from collections.abc import Callable

from yolotune.data.formats import class_folders, coco, cvat, darknet, packed, visdrone, voc, yolo
from yolotune.data.formats.split_lists import apply_split_lists
from yolotune.data.listing import MAX_CLASSES, PICTURE_SUFFIXES, Listing
from yolotune.data.problems import Problems, UnusableError, plain
from yolotune.data.tree import Tree, fold, is_notice, suffix

_MAX_WRAPPERS = 16
READERS: list[Callable[[Tree, Problems], Listing | None]] = [  # the most specific first
    packed.read,
    yolo.read,
    coco.read,
    cvat.read,
    voc.read,
    visdrone.read,
    darknet.read,
    class_folders.read,
]


def read(tree: Tree) -> Listing:
    problems = Problems()
    try:
        _unwrap(tree)
        listing = next(filter(None, (reader(tree, problems) for reader in READERS)), None)
        if listing is None and not tree.named and not any(suffix(path) in PICTURE_SUFFIXES for path in tree.files):
            message = "No pictures were found. Export the dataset with its images, and unpack any archive inside it."
            raise UnusableError("no-pictures", None, message)
        if listing is None:
            raise UnusableError(
                "unknown-format",
                tree.named and tree.name(tree.named),
                "no dataset was recognised. Give a YOLO data.yaml, or a folder or archive with pictures and their "
                "YOLO, COCO, Pascal VOC, CVAT or VisDrone labels, or with a folder of pictures for each class.",
            )
        # VOC's lists outrank its folders, which have names such as VOC2012_train_val.
        if not tree.named and (listing.format == "voc" or not any(sample.split for sample in listing.samples)):
            listing.samples = apply_split_lists(tree, listing.samples, problems)
        _check_classes(listing, problems)
    except UnusableError as fault:
        problems.report(fault)
        listing = Listing("unknown", [], [])
    listing.problems += problems.collapsed()
    return listing


def _unwrap(tree: Tree) -> None:
    """Steps into the folder that an archive wraps its files in."""
    for _ in range(0 if tree.named else _MAX_WRAPPERS):
        top = tree.folder(tree.base)
        if len(top.folders) != 1 or not all(map(is_notice, top.files)):
            return
        tree.base += f"/{top.folders[0]}"


def _check_classes(listing: Listing, problems: Problems) -> None:
    if len(listing.classes) > MAX_CLASSES:
        raise UnusableError("description", None, f"There are more classes than the limit of {MAX_CLASSES:,}.")
    listing.classes = [plain(name) for name in listing.classes]
    first: dict[str, int] = {}
    for label, name in enumerate(listing.classes):
        if not name.strip():
            problems.error("description", None, f"Class {label} has an empty name. Give it one.")
        elif (other := first.setdefault(fold(name.strip()), label)) != label:
            message = f"{listing.classes[other]!r} and {name!r} are separate classes, {other} and {label}."
            problems.warn("similar-classes", None, f"{message} If they are one, relabel.")
