"""Finds YOLO pictures, from folders or lists, and pairs each with its label file."""

import os

from yolotune.data.listing import PICTURE_SUFFIXES, Sample, split_named
from yolotune.data.problems import Problems, UnusableError
from yolotune.data.tree import Tree, fold, is_absolute, is_notice, parts, stem, suffix
from yolotune.domain.record import Split

_OTHER_PICTURES = {".gif", ".jfif", ".jpe", ".ppm", ".pgm", ".pbm", ".dcm", ".psd", ".tga", ".jxl"}
_CLASS_FILES = ("obj.names", "classes.txt", "classes.names", "_darknet.labels", "labels.txt")


def pictures_in(tree: Tree, folder: str, problems: Problems) -> list[str]:
    pictures = []
    for path in tree.walk(folder):
        if (ending := suffix(path)) in PICTURE_SUFFIXES:
            pictures.append(path)
        elif ending in _OTHER_PICTURES:
            message = f"left out, because Ultralytics does not read {ending} files. Convert it to PNG or JPEG."
            problems.warn("picture-type", tree.name(path), message)
    return pictures


def locate(tree: Tree, starts: list[str], written: str, *, drop_any: bool = False) -> str | None:
    """The place that a path means, though its first steps may be of another machine or working directory."""
    steps = parts(written)
    if steps[:1] == [".."] and steps[1:2] != [".."] and split_named(written):
        # Roboflow writes ../train/images for ./train/images, and a neighbouring export may lie at the former.
        inside = tree.find(starts[0], "/".join(steps[1:]))
        if inside and tree.find(starts[0], "README.roboflow.txt"):
            return inside
    for start in starts:
        if found := tree.find(start, written):
            return found
    for skip in range(1, len(steps)):
        rest = "/".join(steps[skip:])
        if split_named(rest) != split_named("/".join(steps[-2:])) and skip > len(steps) - 2:
            break  # `valid/images` must never be taken for `images`
        for start in starts:
            foreign = drop_any or is_absolute(written) or steps[skip - 1] in ("..", os.path.basename(start))
            if foreign and (found := tree.find(start, rest)):
                return found
    return None


def listed_pictures(tree: Tree, file: str, root: str, problems: Problems) -> tuple[list[str], bool]:
    """The pictures in a list, and whether stock Ultralytics would find the same from any working directory."""
    home = os.path.dirname(file)
    folders: dict[str, str | None] = {}
    pictures, literal = [], True
    for number, line in enumerate(tree.text(file).splitlines(), 1):
        if not (written := line.strip().strip('"').replace("\\", "/")):
            continue
        head, name = os.path.split(written)
        if head not in folders:
            folders[head] = locate(tree, [home, root], head, drop_any=True)
        folder = folders[head]
        if folder and suffix(name) in PICTURE_SUFFIXES and (match := tree.folder(folder).match(name)):
            pictures.append(f"{folder}/{match}")
            literal &= pictures[-1] == (home + line[1:] if line.startswith("./") else line)
        else:
            message = f"no picture was found at {written:.200}. Correct the line, or remove it."
            problems.error("missing-picture", tree.name(file), message, number)
    return pictures, literal


def read_class_names(tree: Tree) -> list[str] | None:
    """From the `classes.txt` of LabelImg or Label Studio, or Darknet's `obj.names`."""
    for wanted in _CLASS_FILES:
        files = [path for path in tree.files if path.lower().endswith("/" + wanted)]
        lists = [[line.strip() for line in tree.text(path).splitlines() if line.strip()] for path in files]
        for path, names in zip(files, lists, strict=True):
            if names != lists[0]:
                message = f"its classes differ from those in {tree.name(files[0])}. Make the two files the same."
                raise UnusableError("ambiguous", tree.name(path), message)
        if any(lists):
            return lists[0]
    return None


class Pairing:
    """Gathers samples, split by split."""

    def __init__(self, tree: Tree, problems: Problems) -> None:
        self.samples: list[Sample] = []
        self.like_stock = True
        """Whether stock Ultralytics would pair the training and validation pictures with the same files."""
        self._tree = tree
        self._problems = problems
        self._homes: dict[str, tuple[str, bool]] = {}
        self._owners: dict[str, str] = {}

    def add(self, split: Split | None, pictures: list[str]) -> None:
        tree = self._tree
        for path in sorted(pictures):
            sample = Sample(tree.name(path), path, split)
            self.samples.append(sample)
            folder = path.rpartition("/")[0]
            if folder not in self._homes:
                self._homes[folder] = self._find_home(folder)
            home, like_stock = self._homes[folder]
            wanted = stem(path) + ".txt"
            if found := tree.folder(home).match(wanted):
                label = f"{home}/{found}"
                sample.label_file = tree.name(label)
                self.like_stock &= (like_stock and found == wanted) or split == "test"
                if (owner := self._owners.setdefault(label, sample.name)) != sample.name:
                    message = f"it labels both {owner} and {sample.name}. Rename one if they are different pictures."
                    self._problems.warn("shared-label", sample.label_file, message)
                try:
                    sample.labels = tree.text(label)
                except UnusableError as fault:
                    self._problems.report(fault)
                    sample.labels = ""

    def report_orphans(self) -> None:
        tree = self._tree
        stems: dict[str, set[str]] = {}
        for folder, (home, _) in self._homes.items():
            stems.setdefault(home, set())
            for below in tree.folder(home).folders:
                if not tree.folder(folder).match(below):  # a folder of labels whose folder of pictures is gone
                    stems |= {os.path.dirname(path): set() for path in tree.walk(f"{home}/{below}")}
            if any(f"{home}/{name}" not in self._owners for name in tree.folder(home).files):
                stems[home] |= {fold(stem(n)) for n in tree.folder(folder).files if suffix(n) in PICTURE_SUFFIXES}
        for home, pictured in stems.items():
            for name in tree.folder(home).files:
                if f"{home}/{name}" not in self._owners and is_label_file(name) and fold(stem(name)) not in pictured:
                    self._problems.warn("orphan-label", tree.name(f"{home}/{name}"), "it has no picture, so is unused.")

    def _find_home(self, folder: str) -> tuple[str, bool]:
        """Where a folder's labels are: under `labels` in place of `images`, or else beside the pictures."""
        tree = self._tree
        homes = []
        for place in dict.fromkeys([folder, os.path.realpath(folder)]):
            steps = place.split("/")
            for index in reversed(range(len(steps))):
                if steps[index].lower() in ("images", "image", "imgs", "img", "jpegimages"):
                    homes.append(tree.find("/".join(steps[:index]), "/".join(["labels", *steps[index + 1 :]])))
                    break
        homes += [folder, tree.find(folder, "labels")]
        home = next((home for home in homes if home and any(map(is_label_file, tree.folder(home).files))), folder)
        stock = "/labels/".join((os.path.realpath(folder) + "/").rsplit("/images/", 1))
        return home, tree.allows(stock) and os.path.realpath(stock) == os.path.realpath(home)


def is_label_file(name: str) -> bool:
    name = name.lower()
    return (
        name.endswith(".txt")
        and name not in (*_CLASS_FILES, "train.txt", "val.txt", "valid.txt", "test.txt")
        and not is_notice(name)
    )
