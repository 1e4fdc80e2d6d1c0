"""Pascal VOC: an XML file for each picture, with splits from `ImageSets/Main` or from folder names."""

import os

from yolotune.data.formats import xml
from yolotune.data.formats.gallery import Gallery
from yolotune.data.formats.outlines import bounds, turned
from yolotune.data.listing import Listing, Sample, Shape, split_named
from yolotune.data.problems import Problems, UnusableError, plain
from yolotune.data.tree import Tree, stem, suffix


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
    gallery.report(samples)

    names = sorted(classes)  # VOC does not number its classes
    renumbered = {classes[name]: number for number, name in enumerate(names)}
    for sample in samples:
        assert isinstance(sample.labels, list)
        sample.labels = [Shape(renumbered[shape.label], *shape[1:]) for shape in sample.labels]
    return Listing("voc", names, sorted(samples, key=lambda sample: sample.name))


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
        shape = Shape(classes.setdefault(label, len(classes)), (left, top, right, bottom), item.line)
        for attribute in xml.children(item, "attributes/attribute[name='rotation']"):  # from CVAT
            if degrees := _number(attribute, "value", name, "0"):
                outline = turned(shape.box, degrees)
                shape = shape._replace(box=bounds(outline), outline=outline)
        sample.labels.append(shape)
    return sample


def _number(node: xml.Node, path: str, name: str, default: str = "") -> float:
    try:
        return float(node.word(path) or default)
    except ValueError:
        line = (xml.children(node, path) or [node])[0].line
        message = f"{path} is {node.word(path)!r:.40}, but must be a number of pixels, such as 12 or 12.5."
        raise UnusableError("malformed", name, message, line) from None
