"""Which models and image sizes a job's limits leave to the search."""

from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.setup import Setup
from yolotune.domain.variant import Variant


def searchable(setup: Setup) -> list[Variant]:
    """The baseline's need not be one of them."""
    dimensions = setup.space.dimensions
    return [
        variant
        for variant in setup.variants
        if all(dimensions[name].contains(value) or dimensions[name].when for name, value in variant.settings.items())
    ]


def check_limits(job: Job, setup: Setup) -> None:
    variants = searchable(setup)
    if not any(variant.meets(job.limits) for variant in variants):
        nearest = min(variants, key=lambda v: max(v.measures[name] / most for name, most in job.limits.items()))
        limits = " and ".join(f"{name} {most:g}" for name, most in job.limits.items())
        raise InputError(
            f"limits: nothing in the space is within {limits}. The nearest is {nearest}. "
            "Raise the limit, or put a smaller model or imgsz in the space."
        )
