"""CVAT for images: one XML file with boxes, turned boxes, polygons and masks."""

from yolotune.data.formats import xml
from yolotune.data.formats.gallery import Gallery
from yolotune.data.formats.outlines import bounds, traced, turned
from yolotune.data.listing import Listing, Shape, split_named
from yolotune.data.problems import Problems, UnusableError
from yolotune.data.tree import Tree, suffix


def read(tree: Tree, problems: Problems) -> Listing | None:
    files = [path for path in ([tree.named] if tree.named else tree.files) if suffix(path) == ".xml"]
    if not any(b"<annotations" in tree.read(path, xml.MAX_XML_BYTES).replace(b"\0", b"") for path in files[:20]):
        return None
    gallery = Gallery(tree, problems)
    classes: dict[str, int] = {}
    samples = []
    for path in files:
        name, root = tree.name(path), xml.parse(tree, path)
        if tracks := xml.children(root, "track"):
            message = "video tracks are not read. Export the task as `CVAT for images`."
            raise UnusableError("unknown-format", name, message, tracks[0].line)
        for label in xml.children(root, "meta/*/labels/label"):
            classes.setdefault(label.word("name"), len(classes))
        for image in xml.children(root, "image"):
            written, subset = image.get("name", ""), image.get("subset", "")
            split = split_named(subset) or split_named(name)
            if (sample := gallery.find(f"{subset}/{written}", name, split)) is None:
                gallery.report_missing(written, name, image.line)
                continue
            sample.labels, node = [], image
            try:
                sample.drawn_on = (float(image.get("width", 0)), float(image.get("height", 0)))
                for node in xml.children(image, "*"):
                    if node.tag in ("box", "polygon", "mask"):
                        sample.labels.append(_read_shape(node, classes))
                    else:
                        message = f"this {node.tag} is unused: only boxes, polygons and masks are read from CVAT's XML."
                        problems.warn("unused-shape", name, message, node.line)
            except (KeyError, ValueError, OverflowError):
                problems.error("malformed", name, f"this {node.tag} lacks its label or a number.", node.line)
            samples.append(sample)
    gallery.report(samples)
    return Listing("cvat", list(classes), sorted(samples, key=lambda sample: sample.name))


def _read_shape(node: xml.Node, classes: dict[str, int]) -> Shape:
    label = classes.setdefault(node.attrib["label"], len(classes))
    if node.tag == "polygon":
        outline = [float(value) for value in node.attrib["points"].replace(";", ",").split(",")]
        return Shape(label, bounds(outline), node.line, outline)
    if node.tag == "mask":
        x, y, width, height = (int(float(node.attrib[key])) for key in ("left", "top", "width", "height"))
        runs = [int(run) for run in node.attrib["rle"].split(",")]
        outline = traced(runs, height, width, by_column=False, corner=(x, y))
        return Shape(label, (x, y, x + width, y + height), node.line, outline)
    left, top, right, bottom = (float(node.attrib[edge]) for edge in ("xtl", "ytl", "xbr", "ybr"))
    if degrees := float(node.get("rotation", 0)):
        outline = turned((left, top, right, bottom), degrees)
        return Shape(label, bounds(outline), node.line, outline)
    return Shape(label, (left, top, right, bottom), node.line)
