"""The names of each task's metrics, and the objective that a job makes of them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from yolotune.domain.errors import InputError, suggest
from yolotune.domain.objective import Objective, harmonic_terms
from yolotune.domain.record import Task

PARTS: dict[Task, tuple[str, ...]] = {
    "detect": ("",),
    "obb": ("",),
    "segment": ("(B)", "(M)"),
    "pose": ("(B)", "(P)"),
    "classify": ("",),
}
"""What a task is scored on: boxes, and then masks or poses."""

_ALIASES = {"accuracy_top1": "top1", "accuracy_top5": "top5", "accuracy": "top1", "map": "map50-95", "ap50-95": "ap"}


@dataclass(frozen=True)
class Metric:
    measure: str
    part: str = ""
    category: int | None = None
    """The class, for a figure of one class."""


def catalogue(task: Task, classes: Mapping[int, str]) -> dict[str, Metric]:
    """Everything that the task reports, by name."""
    if task == "classify":
        summary, per_class = ["top1", "top5", "precision", "recall", "f1"], ["top1"]
    else:
        summary, per_class = ["precision", "recall", "mAP50", "mAP50-95"], ["AP", "AP50"]
    metrics = {f"{measure}{part}": Metric(measure, part) for part in PARTS[task] for measure in summary}
    for index, name in classes.items():
        for part in PARTS[task]:
            for measure in per_class:
                metrics.setdefault(f"{measure}{part}/{name}", Metric(measure, part, index))
    return metrics


def read_objective(
    given: str | Mapping[str, float] | None, task: Task, classes: Mapping[int, str], val_objects: Mapping[int, int]
) -> Objective:
    if given is None or given == "fitness":
        default = {"top1": 0.5, "top5": 0.5} if task == "classify" else {f"mAP50-95{part}": 1.0 for part in PARTS[task]}
        return Objective(weights=default)
    if terms := harmonic_terms(given, task):
        mix = read_objective(dict.fromkeys(terms, 1.0), task, classes, val_objects)
        return Objective(weights=dict.fromkeys(mix.weights, 1.0), harmonic=True)
    known = catalogue(task, classes)
    weights: dict[str, float] = {}
    for text, weight in ({given: 1.0} if isinstance(given, str) else given).items():
        name = _find(text, task, known)
        category = known[name].category
        if weight < 0:
            raise InputError(f"objective: {text} has weight {weight:g}, but more of it is better. Give 0 or more.")
        if category is not None and not val_objects[category]:
            raise InputError(
                f"objective: {text} cannot be scored, because no validation picture shows {classes[category]}. "
                "Add some to val, or choose another objective."
            )
        if weight:
            weights[name] = weights.get(name, 0.0) + weight
    if not weights:
        raise InputError("objective: no metric has a weight above 0. Give one, such as {mAP50: 1}.")
    return Objective(weights=weights)


def check_objective(given: str | Mapping[str, float] | None) -> None:
    """Refuses what no task reports, which takes neither the model nor the dataset to know."""
    for text in harmonic_terms(given, "detect") or ([given] if isinstance(given, str) else given or ()):
        classes = {0: text.strip().split("/", 2 if text.lower().startswith("metrics/") else 1)[-1]}
        for task in PARTS:
            with suppress(InputError):
                read_objective(text, task, classes, {0: 1})
                break
        else:
            known = [name for task in PARTS for name in catalogue(task, {0: "CLASS"})]
            raise InputError(f"objective: {text!r:.80} is not a metric of any task. {suggest(text[:80], known)}")


def _find(text: str, task: Task, known: Mapping[str, Metric]) -> str:
    """Without (B), (M) or (P), a metric is of the task's own output: masks for segment, poses for pose."""
    figure, slash, category = re.sub(r"(?i)^metrics/", "", text.strip()).partition("/")
    measure, bracket, part = figure.lower().replace(" ", "").partition("(")
    part = f"({part}" if bracket else PARTS[task][-1].lower()
    if part == "(b)" and task in ("detect", "obb"):
        part = ""
    figure = _ALIASES.get(measure, measure) + part
    matches = [name for name in known if name.lower() == f"{figure}{slash}{category.lower()}"]
    if exact := [name for name in matches if name.partition("/")[2] == category] or (len(matches) == 1 and matches):
        return exact[0]
    raise InputError(f"objective: {text!r:.80} is not a metric of this {task} job. {suggest(text[:80], known)}")
