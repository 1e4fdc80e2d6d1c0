"""YOLO labels with no YAML file: Darknet, CVAT's YOLO 1.1, LabelImg and Label Studio."""

import os
from collections import defaultdict

from yolotune.data.formats.yolo_files import Pairing, is_label_file, listed_pictures, pictures_in, read_class_names
from yolotune.data.listing import MAX_CLASSES, PICTURE_SUFFIXES, SPLIT_WORDS, Listing, Sample, split_named
from yolotune.data.problems import Problems
from yolotune.data.tree import Tree, fold, stem, suffix
from yolotune.domain.record import Split


def read(tree: Tree, problems: Problems) -> Listing | None:
    if tree.named and suffix(tree.named) not in (".data", ".names"):
        return None
    labelled = {fold(stem(path)) for path in tree.files if is_label_file(os.path.basename(path))}
    if not any(suffix(path) in PICTURE_SUFFIXES and fold(stem(path)) in labelled for path in tree.files):
        return None

    pictures: dict[Split | None, list[str]] = defaultdict(list)
    for name in tree.folder(tree.base).files:
        if suffix(name) == ".txt" and (split := SPLIT_WORDS.get(stem(name).lower())):
            pictures[split] += listed_pictures(tree, f"{tree.base}/{name}", tree.base, problems)[0]
    listed = {path for paths in pictures.values() for path in paths}
    with_list = set(pictures)
    for path in pictures_in(tree, tree.base, problems):
        if path not in listed:
            named = split_named(os.path.dirname(tree.name(path)))
            pictures[None if named in with_list else named].append(path)

    pairing = Pairing(tree, problems)
    for place, paths in pictures.items():
        pairing.add(place, paths)
    pairing.report_orphans()
    if (classes := read_class_names(tree)) is None:
        classes = [f"class_{index}" for index in range(_highest_class(pairing.samples) + 1)]
        problems.warn("unnamed-classes", None, "No data.yaml or classes.txt names the classes, so they are numbered.")
    return Listing("yolo", classes, pairing.samples)


def _highest_class(samples: list[Sample]) -> int:
    texts = (sample.labels for sample in samples if isinstance(sample.labels, str))
    words = {word.partition(".")[0] for text in texts for line in text.splitlines() for word in line.split()[:1]}
    return max((int(word) for word in words if word.isdecimal() and len(word) < len(str(MAX_CLASSES))), default=0)
