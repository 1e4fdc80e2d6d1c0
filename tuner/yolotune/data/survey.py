"""Everything that is learnt about a dataset, from listing to splits, and remembered while its files are unchanged."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from yolotune.data import formats
from yolotune.data.cache import build_once, key_of, write_whole
from yolotune.data.contents import read_contents
from yolotune.data.layout import model_settings, write_layout
from yolotune.data.listing import SPLITS, Listing
from yolotune.data.problems import Problems
from yolotune.data.progress import Progress
from yolotune.data.scan import Item, scan
from yolotune.data.sheet import Tile, choose_tiles
from yolotune.data.splits import complete_splits, group_keys, report_leakage
from yolotune.data.summary import Check, count_splits, measure_objects
from yolotune.data.tree import Tree, stamp
from yolotune.data.twins import find_twins
from yolotune.domain.record import Record, Task


@dataclass(frozen=True)
class Request:
    task: Task | None
    imgsz: int
    seed: int
    group_by: str | None


class Survey(Record):
    check: Check
    root: str | None = None
    """The name that its layout has, or would have, in the cache. None if there is an error."""
    stock: str | None = None
    tiles: list[Tile] = []
    keypoint_step: int = 3
    """How many numbers of a row belong to each keypoint."""


def layout_folder(cache: Path, root: str) -> Path:
    return cache / "prepared" / root


def survey(tree: Tree, request: Request, cache: Path, progress: Progress, *, lay_out: bool) -> Survey:
    memo = cache / "checks" / f"{key_of(tree.base, tree.named, tree.fence, request)}.json"
    known = _recall(memo)
    if known and not (lay_out and known.root and not layout_folder(cache, known.root).exists()):
        return known

    progress("Listing files", 0, 1)
    listing = formats.read(tree)
    progress("Listing files", 1, 1)
    result, items = _examine(tree, listing, request, cache, progress)
    if lay_out and result.root and (task := result.check.task):
        build_once(layout_folder(cache, result.root), lambda root: write_layout(root, listing, items, task, progress))
    write_whole(memo, json.dumps({"survey": result.model_dump(), "stamps": tree.stamps}).encode())
    return result


def _recall(memo: Path) -> Survey | None:
    if not memo.exists():
        return None
    saved = json.loads(memo.read_bytes())
    unchanged = all(stamp(path) == before for path, before in saved["stamps"].items())
    return Survey.model_validate(saved["survey"]) if unchanged else None


def _examine(
    tree: Tree, listing: Listing, request: Request, cache: Path, progress: Progress
) -> tuple[Survey, list[Item]]:
    if listing.format == "unknown":
        return Survey(check=Check(format="unknown", imgsz=request.imgsz, problems=listing.problems)), []
    problems = Problems()
    task, items = scan(tree, listing, request.task, problems, progress)
    keys = group_keys(items, request.group_by)
    twins = find_twins(items, read_contents(tree, items, cache, problems, progress), task, progress)

    def sound() -> bool:
        return all(problem.severity != "error" for problem in listing.problems + problems.collapsed())

    if sound() and not any(item.split == "train" for item in items):
        problems.error("no-pictures", None, "No training pictures were found. Check where the dataset says they are.")
    origin = complete_splits(items, twins, keys, request.seed, problems) if sound() else None
    report_leakage(items, twins, keys, problems)
    splits = count_splits(items, listing.classes, problems)
    for split, size in splits.items():
        if not size.objects and sound():
            problems.error("no-labels", None, f"The {split} split has no usable label. Label more pictures.")
    sizes = measure_objects(items, listing.classes, task, request.imgsz, problems)

    digest = _digest(listing, items, task) if sound() else None
    check = Check(
        format=listing.format,
        task=task,
        classes=listing.classes,
        splits=splits,
        test_origin=origin,
        imgsz=request.imgsz,
        object_sizes=sizes,
        digest=digest,
        problems=sorted(
            listing.problems + problems.collapsed(),
            key=lambda problem: (problem.severity != "error", problem.kind != "leakage"),
        ),
    )
    like_stock = origin != "made" and not any(item.altered for item in items if item.split == "train")
    result = Survey(
        check=check,
        root=digest and key_of(digest, [item.path for item in items]),  # the layout links to these very files
        stock=listing.stock if like_stock else None,
        tiles=choose_tiles(items),
        keypoint_step=listing.kpt_shape[1] if listing.kpt_shape else 3,
    )
    return result, items


def _digest(listing: Listing, items: list[Item], task: Task) -> str:
    digest = hashlib.sha256(json.dumps([task, model_settings(listing, task)]).encode())
    for split in SPLITS:
        for item in items:
            if item.split == split:
                shape = f"{split}{[len(row) for row in item.rows]}{item.ignored or ''}".encode()
                digest.update(b"".join([item.sha256, shape, *item.rows]))
    return digest.hexdigest()
