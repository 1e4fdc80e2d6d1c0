"""Takes what a user of Ultralytics' `model.tune()` writes, or says what to write instead."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_SEARCHERS = {"random": "recipe=asha", "hyperopt": "options.searcher=tpe", "optuna": "options.searcher=tpe"}
_SEARCHERS |= {"bohb": "recipe=hyperband-bo"}
_MONGODB = (
    "machines share a job through Ray. Leave it out, and set YOLOTUNE_RAY_ADDRESS and YOLOTUNE_STORE, "
    "or use yolotune serve."
)


def take_tuner_arguments(settings: dict[str, Any]) -> list[str]:
    """Removes those of `model.tune()` itself from plain settings, and returns the fix for each that needs one."""
    if not isinstance(train := settings.get("train", {}), dict):
        return []
    train.pop("use_ray", None)  # trials always run on Ray
    if (gpus := train.pop("gpu_per_trial", None)) is not None and isinstance(
        settings.setdefault("resources", {}), dict
    ):
        settings["resources"].setdefault("gpus", gpus)
    fixes = {name: fix for name in list(train) if (fix := _fix(name, train[name]))}
    for name in fixes:
        del train[name]
    if isinstance(data := settings.get("data"), list):
        settings["data"] = "set aside"  # so that the other settings are checked too
        fixes["data"] = f"a job tunes on one dataset, not on {len(data)}. Give one, or run a job for each."
    if name := getattr(settings.get("model"), "model_name", None):
        del settings["model"]
        fixes["model"] = f"give the model's file, not the loaded model: model={str(name)!r:.200}."
    return [f"{name}: {fix}" for name, fix in fixes.items()]


def _fix(name: str, value: Any) -> str | None:
    match name:
        case "iterations":
            count = value if isinstance(value, int) and value >= 3 else 20
            return (
                "a job has a budget instead, in full trainings, and tries more settings than that by stopping most "
                f"early. Use budget={count} for the compute of {count} iterations, or a time, such as budget=8h."
            )
        case "grace_period":
            return f"use options.first_rung={value!s:.20}, or leave it out to have the first cut planned."
        case "search_alg":
            nearest = _SEARCHERS.get(str(value).lower(), "recipe=asha-bo")
            return f"the recipe chooses the searcher. The nearest to {value!r:.40} is {nearest}."
        case "mongodb_uri" | "mongodb_db" | "mongodb_collection":
            return _MONGODB  # without the value, which holds a password
        case "out" | "extend":
            return (
                f"it is not one of the job's settings. On the command line, write --{name}{' DIR' * (name == 'out')}."
            )
    return None


def python_value(text: str) -> Any:
    """`yolo` reads its values as Python, so a space may be typed with tuples. None if the text has none."""
    if "(" in text and text.lstrip().startswith(("(", "{")):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(text.strip())
    return None


def read_dimensions(space: Any) -> Any:
    """The space, with tuples that end in a gain and Ray Tune's domains written our way."""
    return {name: _dimension(given) for name, given in space.items()} if isinstance(space, Mapping) else space


def _dimension(given: Any) -> Any:
    match python_value(given) or given if isinstance(given, str) else given:
        # The gain scales a mutation, which our samplers size for themselves. Three rising numbers may be choices.
        case tuple([int() | float() as low, int() | float() as high, int() | float() as gain]) if (
            low < high and 0 <= gain <= min(high, 1)
        ):
            return [low, high]
        case {"grid_search": values} | object(categories=values):
            return {"choices": values}
        case object(lower=int() | float() as low, upper=high, sampler=sampler) as domain:
            kind = type(sampler).__name__.lstrip("_")
            if kind not in ("Uniform", "LogUniform"):
                return f"a {kind.lower()} domain of Ray Tune's"
            is_whole = type(domain).__name__ == "Integer"  # and then without its upper bound
            return {"low": low, "high": high - is_whole, "log": kind == "LogUniform", "integer": is_whole}
        case other:
            return other
