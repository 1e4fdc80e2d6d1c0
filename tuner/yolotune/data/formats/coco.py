"""COCO JSON: boxes, polygons, masks and keypoints, in one file or one for each split."""

import json
import re
import sys
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

from yolotune.data.formats.gallery import Gallery
from yolotune.data.formats.outlines import bounds, expanded, joined, traced, turned
from yolotune.data.listing import Listing, Sample, Shape, split_named
from yolotune.data.problems import Problems, UnusableError, plain, some
from yolotune.data.tree import Tree, stem, suffix

MAX_JSON_BYTES = 2 << 30
_IMAGE_KEYS = ("id", "file_name", "width", "height")
_FAULTS = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


class _Annotation(NamedTuple):
    """As small as can be, since the whole text of the file is still in memory."""

    id: object
    image: str
    category: str
    box: Sequence[float] = ()
    """Empty for a crowd."""
    outline: Sequence[float] = ()
    keypoints: Sequence[float] = ()


def read(tree: Tree, problems: Problems) -> Listing | None:
    files = [path for path in ([tree.named] if tree.named else tree.files) if suffix(path) == ".json"]
    if any(stem(path).startswith("instances_") for path in files):  # COCO itself labels each picture several ways
        for path in [path for path in files if stem(path).startswith(("person_keypoints_", "captions_", "image_info"))]:
            problems.warn("unused-file", tree.name(path), "the instances files are used instead.")
            files.remove(path)
    documents = {tree.name(path): document for path in files if (document := _load(tree, path))}
    if not documents:
        return None

    gallery = Gallery(tree, problems)
    listing = Listing("coco", [], [])
    name = ""
    try:
        categories: dict[str, dict[str, Any]] = {}
        for name in documents:
            for category in _real_categories(documents[name]):
                categories.setdefault(_name(category), category)
        listing.classes = list(categories)
        for name, document in documents.items():
            listing.samples += _read_samples(name, document, listing.classes, gallery, problems)
        _describe_keypoints(listing, [category.get("keypoints") or [] for category in categories.values()])
    except _FAULTS as error:
        message = f"each category needs an id and a name, and each image an id and a file_name ({_cause(error)})."
        raise UnusableError("malformed", name, message) from error

    gallery.report(listing.samples)
    listing.samples.sort(key=lambda sample: sample.name)
    return listing


def _load(tree: Tree, path: str) -> dict[str, Any] | None:
    content = tree.read(path, MAX_JSON_BYTES)
    encoding = json.detect_encoding(content)
    meant = tree.named or re.search("instances|annotations|coco", stem(path).lower())
    if not (meant or '"images"'.encode(encoding)[-8:] in content):
        return None
    try:
        text = content.decode(encoding)
        del content  # the file may be hundreds of megabytes
        document = json.loads(text, object_hook=_compact)
    except (ValueError, RecursionError) as error:
        message = f"this is not valid JSON: {getattr(error, 'msg', error)}."
        raise UnusableError("malformed", tree.name(path), message, getattr(error, "lineno", None)) from error
    if not isinstance(document, dict) or "images" not in document:
        return None
    if "annotations" in document and "categories" not in document:
        raise UnusableError("malformed", tree.name(path), "categories is missing.")
    return document if "categories" in document else None


def _compact(item: dict[str, Any]) -> Any:
    """Shrinks each annotation as it is parsed: as Python lists, polygons take eight times the memory."""
    if "image_id" not in item or "category_id" not in item:
        return {key: item[key] for key in _IMAGE_KEYS if key in item} if "file_name" in item else item
    annotation = (item.get("id"), sys.intern(_key(item["image_id"])), sys.intern(_key(item["category_id"])))
    try:
        # CVAT sets iscrowd on every mask, to say that it is run-length coded. Only it writes `occluded` here.
        is_crowd = item.get("iscrowd") in (1, "1") and "occluded" not in (item.get("attributes") or ())
        return _Annotation(*annotation) if is_crowd else _Annotation(*annotation, *_read_shape(item))
    except _FAULTS:
        return item


def _key(identifier: Any) -> str:
    return str(identifier).removesuffix(".0")


def _name(category: dict[str, Any]) -> str:
    return "" if category["name"] is None else plain(str(category["name"]).strip())


def _read_outline(mask: Any) -> list[float]:
    if mask and isinstance(mask, dict):
        height, width = mask["size"]
        runs = expanded(mask["counts"]) if isinstance(mask["counts"], str) else mask["counts"]
        return traced(runs, width, height, by_column=True)
    polygons = mask if isinstance(mask, list) else []
    if polygons and not isinstance(polygons[0], list):
        polygons = [polygons]
    return joined([list(map(float, polygon)) for polygon in polygons if len(polygon) >= 6])


def _read_shape(item: dict[str, Any]) -> tuple[Sequence[float], Sequence[float], Sequence[float]]:
    outline = _read_outline(item.get("segmentation"))
    if item.get("bbox") or not outline:
        left, top, width, height = map(float, item["bbox"])
        box = (left, top, left + width, top + height)
    else:
        box = bounds(outline)
    if not outline and (degrees := float((item.get("attributes") or {}).get("rotation") or 0)):  # from CVAT
        outline = turned(box, degrees)
        box = bounds(outline)
    keypoints = array("f", map(float, item["keypoints"])) if item.get("keypoints") else ()
    return array("d", box), array("f", outline) if outline else (), keypoints


def _real_categories(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Less the unused category 0 that Roboflow adds as the parent of the others."""
    categories = sorted(document["categories"], key=lambda category: _key(category["id"]).zfill(20))
    used = {item.category for item in document.get("annotations") or [] if isinstance(item, _Annotation)}
    if len(categories) > 1 and _key(categories[0]["id"]) == "0" and "0" not in used:
        parents = {category.get("supercategory") for category in categories[1:]}
        return categories[1:] if parents == {categories[0]["name"]} else categories
    return categories


def _read_samples(
    name: str, document: dict[str, Any], classes: list[str], gallery: Gallery, problems: Problems
) -> list[Sample]:
    index = {label: number for number, label in enumerate(classes)}
    labels = {_key(category["id"]): index.get(_name(category)) for category in document["categories"]}
    if len(labels) < len(document["categories"]):
        problems.error("ambiguous", name, "two categories have the same id. Give each its own.")
    shapes: dict[str, list[Shape]] = {}
    samples = []
    for image in document["images"]:
        if (key := _key(image["id"])) in shapes:
            problems.error("ambiguous", name, f"two images have the id {key}. Give each its own.")
        shapes[key] = []
        if (sample := gallery.find(str(image["file_name"]), name, split_named(name))) is None:
            gallery.report_missing(str(image["file_name"]), name)
            continue
        sample.labels = shapes[key]
        sample.drawn_on = (float(image.get("width") or 0), float(image.get("height") or 0))
        samples.append(sample)

    annotations = list(reversed(document.pop("annotations", None) or []))
    while annotations:  # each is freed once it is read
        if not isinstance(item := annotations.pop(), _Annotation):
            message = (
                f"annotation {item.get('id')} needs an image_id, a category_id, a bbox of four numbers and, if it has "
                "a segmentation, pairs of numbers or runs that add up to the mask's size."
            )
            problems.error("malformed", name, message)
        elif item.image not in shapes:
            message = f"annotation {item.id} is for image {item.image}, which is not listed, so it is unused."
            problems.warn("orphan-label", name, message)
        elif (label := labels.get(item.category)) is None:
            message = f"annotation {item.id} has category {item.category}, but the ids are {some(list(labels))}."
            problems.error("class-out-of-range", name, message)
        elif not item.box:
            problems.warn("ignored-region", name, f"annotation {item.id} marks a crowd, so is not trained on.")
        else:
            left, top, right, bottom = item.box
            shapes[item.image].append(Shape(label, (left, top, right, bottom), None, item.outline, item.keypoints))
    return samples


def _describe_keypoints(listing: Listing, names_by_class: list[list[str]]) -> None:
    shapes = (shape for sample in listing.samples if isinstance(sample.labels, list) for shape in sample.labels)
    if not (count := max((len(shape.keypoints) // 3 for shape in shapes), default=0)):
        return
    listing.kpt_shape = (count, 3)
    names = [str(name).lower() for name in max(names_by_class, key=len, default=[])]
    mirrored = [re.sub("left|right", lambda side: "left" if side[0] == "right" else "right", name) for name in names]
    if len(set(names)) == count and mirrored != names and sorted(mirrored) == sorted(names):
        listing.flip_idx = [names.index(name) for name in mirrored]


def _cause(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else f"{error!s:.100}"
