"""Dataset formats, recognised from the files. A reader returns None for a dataset that is not of its format."""

from collections.abc import Callable

from yolotune.data.formats import class_folders, coco, cvat, darknet, packed, visdrone, voc, yolo
from yolotune.data.listing import Listing
from yolotune.data.problems import Problems, UnusableError
from yolotune.data.tree import Tree

_MAX_DEPTH = 64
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
        while not tree.named and not (top := tree.folder(tree.base)).files and len(top.folders) == 1:
            if tree.base.count("/") > _MAX_DEPTH:  # a folder that links to itself
                break
            tree.base += f"/{top.folders[0]}"  # the folder that an archive wraps its files in
        listing = next(filter(None, (reader(tree, problems) for reader in READERS)), None)
        if listing is None:
            raise UnusableError(
                "unknown-format",
                tree.named and tree.name(tree.named),
                "no dataset was recognised. Give a YOLO data.yaml, or a folder or archive with pictures and their "
                "YOLO, COCO, Pascal VOC, CVAT or VisDrone labels, or with a folder of pictures for each class.",
            )
    except UnusableError as fault:
        problems.report(fault)
        listing = Listing("unknown", [], [])
    listing.problems += problems.collapsed()
    return listing
