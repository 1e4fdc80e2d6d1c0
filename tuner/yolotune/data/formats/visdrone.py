"""VisDrone-DET: rows of left, top, width, height, score, category, truncation and occlusion."""

import os
import re

from yolotune.data.formats.gallery import Gallery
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
        sample.labels = []
        for number, line in enumerate(tree.text(path).splitlines(), 1):
            if not line.strip():
                continue
            if len(line) > 200 or not (row := _ROW.fullmatch(line)):
                problems.error("malformed", name, f"expected 8 numbers with commas between, not {line!r:.60}.", number)
                continue
            left, top, width, height, score, category, *_ = map(float, row.groups())
            if category not in range(12):
                problems.error("class-out-of-range", name, f"category {category:g} is not one of 0 to 11.", number)
            elif score == 0 or category in (0, 11):
                problems.warn("ignored-region", name, "VisDrone ignores this region, so it is not an object.", number)
            else:
                sample.labels.append(Shape(int(category) - 1, (left, top, left + width, top + height), number))
        samples.append(sample)
    gallery.report_unused(samples)
    return Listing("visdrone", list(_CLASSES), sorted(samples, key=lambda sample: sample.name))
