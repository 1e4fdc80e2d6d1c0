"""The setup and the export of a family whose baseline is a table of defaults."""

from collections.abc import Callable, Mapping

from pydantic import JsonValue

from yolotune.domain.arguments import FOR_THE_ENGINE
from yolotune.domain.dataset import Dataset
from yolotune.domain.errors import InputError, ReshapingError
from yolotune.domain.job import Job
from yolotune.domain.objective import Objective
from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.domain.space import Choice, Range, Space
from yolotune.domain.variant import Variant
from yolotune.training.protocol import Export


def setup_from_defaults(
    job: Job,
    dataset: Dataset,
    *,
    defaults: Config,
    space: Mapping[str, Range | Choice],
    objective: Objective,
    pretrained: bool,
    versions: Mapping[str, str],
    shape_of: Callable[[Config], object],
) -> Setup:
    """`space` is searched if the job gives none, less what the job fixes. The search starts at the baseline.

    `shape_of` gives equal results for settings whose models have the same speed and size.
    """
    chosen = {name: value for name, value in job.train.items() if name not in FOR_THE_ENGINE}
    fixed = defaults | chosen
    offered = job.space or _left_to_search(space, chosen, fixed)
    reshaping = _reshaping(job, offered, lambda change: shape_of(fixed | change) != shape_of(fixed))
    dimensions = job.space or _left_to_search(offered, dict.fromkeys(reshaping), fixed)
    if not dimensions:
        raise InputError("train: it fixes every setting of the default space. Leave some out, or give a space.")
    own = fixed | {"imgsz": job.imgsz}
    baseline = {name: own[name] for name in dimensions if name in own}
    prior: Config = {}
    for name, dimension in dimensions.items():
        value = own.get(name) if dimension.prior is None else dimension.prior
        if dimension.is_active(prior) and dimension.contains(value):
            is_whole = isinstance(dimension, Range) and dimension.integer
            prior[name] = round(value) if is_whole and isinstance(value, float) else value
    sizes = dimensions.get("imgsz")
    variants = [Variant(settings={})] if job.limits else []
    if isinstance(sizes, Choice):
        variants = [Variant(settings={"imgsz": size}) for size in dict.fromkeys([job.imgsz, *sizes.choices])]
    return Setup(
        dataset=dataset,
        epochs=job.epochs,
        imgsz=job.imgsz,
        pretrained=pretrained,
        objective=objective,
        space=Space(dimensions=dimensions, priors=[prior] if prior else []),
        fixed=fixed,
        baseline=baseline,
        notes=[f"{name} is not searched: {ReshapingError.REASON}." for name in reshaping],
        versions=dict(versions),
        variants=variants,
    )


def _reshaping(job: Job, space: Mapping[str, Range | Choice], reshapes: Callable[[Config], bool]) -> list[str]:
    """The dimensions of the default space that must go, for what was measured to hold. The job's own are refused."""
    if not (job.limits or job.pareto):
        return []

    def values(dimension: Range | Choice) -> list[JsonValue]:
        return dimension.choices if isinstance(dimension, Choice) else [dimension.from_unit(0), dimension.from_unit(1)]

    found = [name for name, dimension in space.items() if any(reshapes({name: each}) for each in values(dimension))]
    if job.space and found:
        raise ReshapingError(found[0])
    for start in () if job.space else job.warm_start:  # a start may go beyond the default space
        for name in start.keys() - job.train.keys():
            if reshapes({name: start[name]}):
                raise InputError(f"warm_start.{name}: {ReshapingError.REASON}. Leave it out, or fix it in train.")
    return found


def _left_to_search(space: Mapping[str, Range | Choice], chosen: Config, fixed: Config) -> dict[str, Range | Choice]:
    left: dict[str, Range | Choice] = {}
    for name, dimension in space.items():
        when = {parent: values for parent, values in dimension.when.items() if parent in left}
        settled = {parent: values for parent, values in dimension.when.items() if parent not in left}
        if name not in chosen and all(fixed.get(parent) in values for parent, values in settled.items()):
            left[name] = dimension.model_copy(update={"when": when})
    return left


def export_from_defaults(
    setup: Setup, config: Config, *, model: str, data: str, use: str, files: Mapping[str, bytes] | None = None
) -> Export:
    """For a library that has no training command of its own."""
    job: Config = {"task": setup.dataset.task, "model": model, "data": data}
    objective: JsonValue = setup.objective.name if setup.objective.harmonic else dict(setup.objective.weights)
    settings = job | {"epochs": setup.epochs, "imgsz": setup.imgsz, "objective": objective} | setup.arguments(config)
    return Export(settings, "yolotune train best_hyperparameters.yaml", use, files or {})
