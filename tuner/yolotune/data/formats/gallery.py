"""Finds the picture that an annotation names, for formats that do not say where pictures are kept."""

import os
from collections import defaultdict

from yolotune.data.formats.yolo_files import pictures_in
from yolotune.data.listing import Sample, split_named
from yolotune.data.problems import Problems
from yolotune.data.tree import Tree, fold, parts, shared_start, stem, suffix
from yolotune.domain.record import Split

_MASK_FOLDERS = ("segmentationclass", "segmentationobject")


class Gallery:
    """Only pictures inside the dataset are ever candidates, whatever path an annotation gives."""

    def __init__(self, tree: Tree, problems: Problems) -> None:
        self._tree = tree
        self._problems = problems
        self._paths = {
            tree.name(path): path
            for path in pictures_in(tree, tree.base, problems)
            if not any(mask in path[len(tree.base) :].lower() for mask in _MASK_FOLDERS)
        }
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in self._paths:
            self._by_stem[fold(stem(name))].append(name)
        self._splits = {split_named(os.path.dirname(name)) for name in self._paths}
        self._folders = {fold(os.path.basename(os.path.dirname(name))) for name in self._paths}

    def find(self, written: str, label_file: str, split: Split | None) -> Sample | None:
        """A sample with no labels yet, or None if no one picture fits best."""
        home = os.path.dirname(label_file)
        steps = [fold(step) for step in parts(written)] or [""]
        for folder in (home, os.path.join(home, "images")):
            if (name := os.path.join(folder, written)) in self._paths:
                return self._sample(name, split, label_file)

        ranked = []
        for name in self._by_stem.get(stem(steps[-1])) or self._by_stem.get(steps[-1], []):
            folders, its_split = fold(name).split("/")[:-1], split_named(os.path.dirname(name))
            shared_end = shared_start(folders[::-1], steps[-2::-1])
            if split and its_split not in (split, None) and split in self._splits and not shared_end:
                continue  # a namesake in another split is another picture
            if len(steps) > 1 and steps[-2] in self._folders and not shared_end:
                continue  # as is one in another folder, if the folder that was written is here
            nearness = shared_start(folders, fold(home).split("/"))
            ranked.append(((shared_end, its_split == split, nearness, suffix(name) == suffix(written)), name))
        ranked.sort(reverse=True)
        if not ranked or (len(ranked) > 1 and ranked[0][0] == ranked[1][0]):
            return None
        name = ranked[0][1]
        return self._sample(name, split, label_file)

    def _sample(self, name: str, split: Split | None, label_file: str) -> Sample:
        if split is None and len(self._splits - {None}) > 1:  # the pictures' folders give the splits
            split = split_named(os.path.dirname(name))
        return Sample(name, self._paths[name], split, label_file)

    def report_missing(self, written: str, label_file: str, line: int | None = None) -> None:
        namesakes = self._by_stem.get(fold(stem(written.replace("\\", "/"))), [])
        if len(namesakes) > 1 and fold(["", "", *parts(written)][-2]) not in self._folders - {""}:
            message = f"{written:.200} could be {namesakes[0]} or {namesakes[1]}. Write its folder too."
            self._problems.error("ambiguous", label_file, message, line)
        else:
            message = f"it labels {written:.200}, but there is no such picture, so those labels are unused."
            self._problems.warn("orphan-label", label_file, message, line)

    def report(self, samples: list[Sample]) -> None:
        """The pictures that are labelled twice, and those that are not labelled."""
        owners: dict[tuple[str, Split | None], str | None] = {}
        for sample in samples:
            if (key := (sample.name, sample.split)) in owners:
                message = f"{sample.name} is also labelled in {owners[key]}. Keep one, or give the file that you mean."
                self._problems.error("ambiguous", sample.label_file, message)
            owners[key] = sample.label_file
        if not self._tree.named:  # one file need not speak for every picture near it
            used = {sample.name for sample in samples}
            for name in self._paths:
                if name not in used:
                    self._problems.warn("unlabelled-picture", name, "left out, because no annotation names it.")
