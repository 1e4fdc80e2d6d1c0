"""Splits from lists such as `train.txt`, which name pictures by path, file name or stem, as in VOC's `ImageSets`."""

from collections import defaultdict
from dataclasses import replace

from yolotune.data.listing import PICTURE_SUFFIXES, SPLIT_WORDS, Sample
from yolotune.data.problems import Problems, UnusableError
from yolotune.data.tree import Tree, fold, parts, shared_start, stem, suffix
from yolotune.domain.record import Split


def apply_split_lists(tree: Tree, samples: list[Sample], problems: Problems) -> list[Sample]:
    """The samples in their order, each once for every split that lists it."""
    if not (lists := _find_lists(tree)):
        return samples
    places: list[list[Split]] = [[] for _ in samples]
    for home, files in lists.items():
        by_stem = defaultdict(list)
        for index, sample in enumerate(samples):
            if f"/{sample.label_file or sample.name}".lower().startswith(home + "/"):
                own = stem(sample.name)
                keys = (own, "/".join([*sample.name.split("/")[-2:-1], own]), stem(sample.label_file or sample.name))
                for key in set(map(fold, keys)):
                    by_stem[key].append(index)
        chosen: dict[Split, str | None] = {
            "test": files.get("test"),
            "val": files.get("val"),
            "train": files.get("train") or files.get("trainval"),
        }
        for split, file in chosen.items():
            for number, line in enumerate(tree.text(file).splitlines() if file else [], 1):
                if not (written := line.strip()):
                    continue
                # A class or an annotation file may follow the picture.
                found = _meant(written, by_stem, samples) or _meant(written.rsplit(None, 1)[0], by_stem, samples)
                if not found:
                    message = f"{written:.200} has no picture with an annotation, so it is left out."
                    problems.warn("missing-picture", tree.name(file or ""), message, number)
                elif len(found) > 1:
                    one, other = (samples[index].name for index in found[:2])
                    message = f"{written:.200} could be {one} or {other}. Write its folder too."
                    problems.error("ambiguous", tree.name(file or ""), message, number)
                elif split != "train" or "train" in files or "val" not in places[found[0]]:
                    places[found[0]].append(split)
    placed = []
    for sample, splits in zip(samples, places, strict=True):
        placed += [replace(sample, split=split) for split in dict.fromkeys(splits)] or [replace(sample, split=None)]
    return placed


def _find_lists(tree: Tree) -> dict[str, dict[str, str]]:
    """By the folder that they speak for. VOC's own lists come before any others."""
    found = []
    for path in tree.files:
        if suffix(path) == ".txt" and (word := stem(path).lower()) in (*SPLIT_WORDS, "trainval"):
            above, is_voc, below = f"/{tree.name(path).lower()}".partition("/imagesets/")
            if not is_voc or below.rpartition("/")[0] in ("main", ""):
                found.append((bool(is_voc), above if is_voc else "", SPLIT_WORDS.get(word, word), path))
    lists: dict[str, dict[str, str]] = defaultdict(dict)
    for _, home, word, path in [entry for entry in found if entry[0]] or found:
        if (other := lists[home].setdefault(word, path)) != path:
            message = f"it lists the {word} pictures, as does {tree.name(other)}. Keep one."
            raise UnusableError("ambiguous", tree.name(path), message)
    return lists


def _meant(written: str, by_stem: dict[str, list[int]], samples: list[Sample]) -> list[int]:
    """The samples of that name whose folders agree best with the line."""
    *folders, name = parts(fold(written.strip('"'))) or [""]
    name = stem(name) if suffix(name) in PICTURE_SUFFIXES else name
    # With its folder first, since a thousand videos may each have a 0001.jpg.
    namesakes = by_stem.get("/".join([*folders[-1:], name])) or by_stem.get(name, [])
    fits = [shared_start(folders[::-1], fold(samples[index].name).split("/")[-2::-1]) for index in namesakes]
    best = max(fits, default=0)
    return [index for index, fit in zip(namesakes, fits, strict=True) if fit == best]
