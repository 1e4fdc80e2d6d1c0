"""The section that a published method has to itself."""

from collections.abc import Mapping

from yolotune.domain.details import Inspection
from yolotune.domain.history import History
from yolotune.report.blocks import Section, Text
from yolotune.report.sections import compare_models, de_mfo_bo, factorial, genetic, optimizer_random

_METHODS = {
    "optimizer-random": ("Optimizers, then random search", optimizer_random.blocks),
    "compare-models": ("The models compared", compare_models.blocks),
    "de-mfo-bo": ("Evolution, validation and refinement", de_mfo_bo.blocks),
    "genetic": ("The genetic algorithm", genetic.blocks),
    "factorial": ("The factorial experiment", factorial.blocks),
}


def method(history: History, inspections: Mapping[str, Inspection]) -> list[Section]:
    if history.job.recipe not in _METHODS or not history.plan:
        return []
    title, blocks = _METHODS[history.job.recipe]
    scaled = [Text(" ".join(history.plan.notes))] if history.plan.notes else []
    return [Section(title, [*scaled, *blocks(history, inspections)])]
