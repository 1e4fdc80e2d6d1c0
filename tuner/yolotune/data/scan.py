"""The quick pass over a listing: each picture's header, and its labels."""

from dataclasses import dataclass

from yolotune.data import pictures
from yolotune.data.labels import Labeller, Row
from yolotune.data.listing import Box, Listing, Sample
from yolotune.data.problems import Problems
from yolotune.data.progress import Progress, counted
from yolotune.data.tree import Tree
from yolotune.domain.record import Split, Task


@dataclass(slots=True)
class Item:
    """A picture that will be used."""

    name: str
    path: str
    split: Split
    header: pictures.Header
    rows: list[Row]
    altered: bool
    """Whether stock Ultralytics would read the user's files differently."""
    ignored: tuple[Box, ...]
    sha256: bytes = b""


def scan(
    tree: Tree, listing: Listing, task: Task | None, problems: Problems, progress: Progress
) -> tuple[Task, list[Item]]:
    samples = _settle_splits(listing.samples, problems)
    labeller = Labeller(listing, task, problems)
    items = []
    for sample in counted(samples, "Reading labels", progress):
        tree.watch(sample.path)
        try:
            header = pictures.read_header(sample.path)
        except pictures.FAULTS as error:
            problems.error("unreadable-picture", sample.name, pictures.explain(error))
            continue
        if sample.labels is None:
            problems.warn("no-label-file", sample.name, "it has no label file, so it counts as having no objects.")
        rows, altered = labeller.rows(sample, header)
        sample.labels = None  # to free the memory
        assert sample.split
        altered = altered or header.rewrite == ".png"
        items.append(Item(sample.name, sample.path, sample.split, header, rows, altered, sample.ignored))
    return labeller.task, items


def _settle_splits(samples: list[Sample], problems: Problems) -> list[Sample]:
    """Gives each sample that can be used a split. All are in `train` if we are to make the splits."""
    by_split: dict[Split | None, list[Sample]] = {"train": [], "val": [], "test": [], None: []}
    for sample in samples:
        by_split[sample.split].append(sample)
    train, val, test, loose = by_split.values()

    if not train:
        train, loose = loose, []
    if not train and not (val and test):  # one folder or file, whatever its name
        train, val, test = val or test, [], []
    for sample in loose:
        problems.warn("no-split", sample.name, "left out, because it is in none of train, val and test.")
    if test and not any(map(_is_labelled, test)):
        problems.warn("unused-test", None, f"The {len(test):,} test pictures have no labels, so they are not used.")
        test = []
    if test and {sample.name for sample in test} <= {sample.name for sample in val}:
        problems.warn("unused-test", None, "The test pictures are validation pictures, so they make no separate test.")
        test = []
    if test and not val:
        problems.warn("no-val", None, "There is no validation split, so the test pictures serve as one.")
        val, test = test, []

    settled: dict[Split, list[Sample]] = {"train": train, "val": val, "test": test}
    for split, members in settled.items():
        for sample in members:
            sample.split = split
        if members and not any(map(_is_labelled, members)):
            message = (
                f"none of the {len(members):,} {split} pictures has a label. For YOLO, the labels of "
                "images/x/a.jpg belong in labels/x/a.txt."
            )
            problems.error("no-labels", members[0].name, message)
    return train + val + test


def _is_labelled(sample: Sample) -> bool:
    labels = sample.labels
    return isinstance(labels, int) or bool(labels.strip() if isinstance(labels, str) else labels)
