"""VisDrone-DET: rows of left, top, width, height, score, category, truncation and occlusion."""

import os
import re

from yolotune.data.formats.gallery import Gallery
from yolotune.data.ignored import is_covered
from yolotune.data.listing import Listing, Shape, split_named
from yolotune.data.problems import Problems
from yolotune.data.tree import Tree, stem, suffix

_CLASSES = ["pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor"]
"""Categories 1 to 10. Category 0 is a region to ignore, and 11 is `others`, which the benchmark does not score."""
_ROW = re.compile(r"\s*" + r"\s*[,;\s]\s*".join([r"(-?\d{1,9}(?:\.\d+)?)"] * 8) + r"[\s,;]*")


def read(tree: Tree, problems: Problems) -> Listing | None:
    if tree.named:
        return None
    files = [path for path in tree.files if suffix(path) == ".txt" and "annotations/" in tree.name(path).lower()]
    if not any(_ROW.fullmatch(line[:200]) for path in files[:20] for line in tree.text(path).splitlines()[:5]):
        return None
    gallery = Gallery(tree, problems)
    samples = []
    for path in files:
        name = tree.name(path)
        if (sample := gallery.find(f"{stem(name)}.jpg", name, split_named(os.path.dirname(name)))) is None:
            gallery.report_missing(f"{stem(name)}.jpg", name)
            continue
        shapes = []
        for number, line in enumerate(tree.text(path).splitlines(), 1):
            if not line.strip():
                continue
            if len(line) > 200 or not (row := _ROW.fullmatch(line)):
                problems.error("malformed", name, f"expected 8 numbers with commas between, not {line!r:.60}.", number)
                continue
            left, top, width, height, score, category, *_ = map(float, row.groups())
            box = (left, top, left + width, top + height)
            if category not in range(12):
                problems.error("class-out-of-range", name, f"category {category:g} is not one of 0 to 11.", number)
            elif category == 11:
                problems.warn("unused-shape", name, "VisDrone does not score `others`, so this is left out.", number)
            elif score == 0 or category == 0:
                message = "VisDrone scores nothing in this region, so it is painted grey in our copy of the picture."
                problems.warn("ignored-region", name, message, number)
                sample.ignored += (box,)
            else:
                shapes.append(Shape(int(category) - 1, box, number))
        sample.labels = []
        for shape in shapes:
            if is_covered(shape.box, sample.ignored):
                message = "half or more of this object is in an ignored region, so VisDrone and we leave it out."
                problems.warn("ignored-object", name, message, shape.line)
            else:
                sample.labels.append(shape)
        samples.append(sample)
    gallery.report(samples)
    return Listing("visdrone", list(_CLASSES), sorted(samples, key=lambda sample: sample.name))
