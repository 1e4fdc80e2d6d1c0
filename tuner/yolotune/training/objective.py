"""A job's objective, held against the pictures that would score it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from yolotune.domain.dataset import Dataset
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.metrics import catalogue, read_objective
from yolotune.domain.objective import Objective
from yolotune.domain.record import Split


def resolve_objective(job: Job, data: Path, dataset: Dataset, scored: Mapping[int, str]) -> Objective:
    """`scored` holds the classes that have figures of their own."""
    objective = read_objective(job.objective, dataset.task, scored, dict(enumerate(dataset.val_objects)))
    if "test" in dataset.splits:
        for category in {catalogue(dataset.task, scored)[name].category for name in objective.weights}:
            if category is not None and not _test_shows(category, dataset, data):
                raise InputError(
                    f"objective: no test picture shows {dataset.classes[category]}, so a gain in it could not be "
                    "confirmed. Give a test split that has some, or choose another objective."
                )
    return objective


def label_rows(data: Path, split: Split) -> Iterator[list[str]]:
    for file in (data.parent / "labels" / split).glob("*.txt"):
        yield from filter(None, map(str.split, file.read_text().splitlines()))


def _test_shows(category: int, dataset: Dataset, data: Path) -> bool:
    if dataset.task == "classify":
        return any((data / "test" / dataset.classes[category]).glob("*"))
    return any(float(row[0]) == category for row in label_rows(data, "test"))
