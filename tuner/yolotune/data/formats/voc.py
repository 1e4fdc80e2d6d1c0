"""Pascal VOC: an XML file for each picture, with splits from `ImageSets/Main` or from folder names."""

import os
from dataclasses import replace

from yolotune.data.formats import xml
from yolotune.data.formats.gallery import Gallery
from yolotune.data.listing import SPLIT_WORDS, Listing, Sample, Shape, split_named
from yolotune.data.problems import Problems, UnusableError, plain
from yolotune.data.tree import Tree, fold, parts, stem, suffix
from yolotune.domain.record import Split


def read(tree: Tree, problems: Problems) -> Listing | None:
    files = [] if tree.named else [path for path in tree.files if suffix(path) == ".xml"]
    if not any(b"<annotation" in tree.read(path, xml.MAX_XML_BYTES).replace(b"\0", b"").lower() for path in files[:20]):
        return None
    gallery = Gallery(tree, problems)
    classes: dict[str, int] = {}
    samples = []
    for path in files:
        try:
            if sample := _read_sample(xml.parse(tree, path), tree.name(path), gallery, classes, problems):
                samples.append(sample)
        except UnusableError as fault:
            problems.report(fault)
    gallery.report_unused(samples)

    names = sorted(classes)  # VOC does not number its classes
    renumbered = {classes[name]: number for number, name in enumerate(names)}
    for sample in samples:
        assert isinstance(sample.labels, list)
        sample.labels = [Shape(renumbered[shape.label], *shape[1:]) for shape in sample.labels]
    return Listing("voc", names, sorted(_apply_image_sets(tree, samples, problems), key=lambda sample: sample.name))


def _read_sample(
    root: xml.Node, name: str, gallery: Gallery, classes: dict[str, int], problems: Problems
) -> Sample | None:
    if root.tag != "annotation":
        problems.warn("unused-file", name, "this is not a Pascal VOC annotation, so it is unused.")
        return None
    # The file's own name comes first: <filename> is rarely updated when pictures are renamed.
    written = root.word("filename")
    own = stem(name) + (suffix(written) if "." in written else ".jpg")
    split = split_named(os.path.dirname(name))
    sample = next(filter(None, (gallery.find(guess, name, split) for guess in (own, stem(name), written))), None)
    if sample is None:
        gallery.report_missing(own, name)
        return None
    sample.drawn_on = (_number(root, "size/width", name, "0"), _number(root, "size/height", name, "0"))
    sample.labels = []
    for item in xml.children(root, "object"):
        if not (label := plain(item.word("name"))):
            raise UnusableError("malformed", name, "this object has no <name>.", item.line)
        left, top, right, bottom = (_number(item, f"bndbox/{edge}", name) for edge in ("xmin", "ymin", "xmax", "ymax"))
        if item.word("difficult") == "1":
            problems.warn("difficult", name, "this object is marked difficult, and counts like any other.", item.line)
        sample.labels.append(Shape(classes.setdefault(label, len(classes)), (left, top, right, bottom), item.line))
    return sample


def _number(node: xml.Node, path: str, name: str, default: str = "") -> float:
    try:
        return float(node.word(path) or default)
    except ValueError:
        line = (xml.children(node, path) or [node])[0].line
        message = f"{path} is {node.word(path)!r:.40}, but must be a number of pixels, such as 12 or 12.5."
        raise UnusableError("malformed", name, message, line) from None


def _apply_image_sets(tree: Tree, samples: list[Sample], problems: Problems) -> list[Sample]:
    lists: dict[str, dict[str, str]] = {}
    for path in tree.files:
        above, found, below = f"/{tree.name(path).lower()}".partition("/imagesets/")
        if found and os.path.dirname(below) in ("main", "") and suffix(path) == ".txt":
            lists.setdefault(above, {})[SPLIT_WORDS.get(stem(below), stem(below))] = path
    if not any(files.keys() & {"train", "trainval", "val", "test"} for files in lists.values()):
        return samples

    placed = []
    for above, files in lists.items():
        inside = [sample for sample in samples if f"/{sample.label_file}".lower().startswith(above + "/")]
        by_stem = {fold(stem(sample.label_file or "")): sample for sample in inside}
        by_path = {fold(sample.label_file or "").partition("annotations/")[2][:-4]: sample for sample in inside}
        chosen: dict[Split, str | None] = {
            "test": files.get("test"),
            "val": files.get("val"),
            "train": files.get("train") or files.get("trainval"),
        }
        in_val: set[str] = set()
        for split, file in chosen.items():
            for number, line in enumerate(tree.text(file).splitlines() if file else [], 1):
                if not (key := "/".join(parts(fold(line.strip())))):
                    continue
                sample = by_path.get(key) or by_stem.get(key.rpartition("/")[2]) or by_stem.get(stem(key))
                if sample is None:
                    message = f"{line.strip():.200} has no picture with an annotation, so it is left out."
                    problems.warn("missing-picture", tree.name(file or ""), message, number)
                elif split != "train" or "train" in files or sample.name not in in_val:
                    placed.append(replace(sample, split=split))
                    in_val.update([sample.name] if split == "val" else [])
    listed = {sample.name for sample in placed}
    return placed + [replace(sample, split=None) for sample in samples if sample.name not in listed]
