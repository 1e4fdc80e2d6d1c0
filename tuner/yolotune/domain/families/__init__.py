"""From a model's name to its family. Nothing here imports a family, or torch."""

import re
from collections.abc import Mapping

from pydantic import JsonValue

from yolotune.domain.errors import InputError, suggest
from yolotune.domain.families.cnn import CNN
from yolotune.domain.families.own import installed, own_profile
from yolotune.domain.families.profile import Argument, Profile
from yolotune.domain.families.timm import TIMM
from yolotune.domain.families.torchvision import TORCHVISION
from yolotune.domain.families.ultralytics import ULTRALYTICS
from yolotune.domain.record import Task

__all__ = [
    "FAMILIES",
    "ULTRALYTICS",
    "check_installed",
    "check_model",
    "is_own",
    "is_published",
    "profile_of",
    "settings_of",
    "why_lacking",
]

FAMILIES: dict[str, Profile] = {
    "timm": TIMM,
    "cnn": CNN,
    "torchvision": TORCHVISION,
}
"""By prefix. A model without one is Ultralytics', and any other prefix is a user's own trainer."""

_PREFIXED = re.compile(r"([A-Za-z][A-Za-z0-9_-]{0,59}):(?!//)(.*)", re.DOTALL)


def profile_of(model: str | None) -> Profile:
    if not (found := _PREFIXED.fullmatch(model or "")):
        return ULTRALYTICS
    prefix, name = found.groups()
    if prefix.lower() in FAMILIES:
        return FAMILIES[prefix.lower()]
    is_file = name.lower().endswith((".pt", ".yaml", ".yml")) and prefix not in installed()
    return ULTRALYTICS if is_file else own_profile(prefix)


def is_own(model: str) -> bool:
    """Whether it needs a user's own trainer."""
    profile = profile_of(model)
    return profile is not ULTRALYTICS and profile.name not in FAMILIES


def settings_of(model: str | None, task: Task | None = None) -> Mapping[str, Argument]:
    """What a job may fix or search for this model, less what the task does not use. None is the default model."""
    profile = profile_of(model)
    lacking = {*profile.lacks(model or profile.example)}
    lacking |= {name for name, tasks in profile.only_for.items() if task and task not in tasks}
    return {name: argument for name, argument in (profile.arguments or {}).items() if name not in lacking}


def why_lacking(model: str | None, name: str) -> str | None:
    """To follow "because". None if the model has the setting, or if no family has."""
    profile = profile_of(model)
    if reason := profile.lacks(model or profile.example).get(name):
        return reason
    families = (ULTRALYTICS, *FAMILIES.values())
    having = [other for other in families if name in {*(other.arguments or ()), *other.ignored, *other.refused}]
    if not having or profile in having:
        return None
    return f"only {' and '.join(other.name for other in having)} models have it, such as {having[0].example}"


def is_published(model: str) -> bool:
    """Whether the name is of a kind that can reach no file and no address of the user's choosing."""
    profile = profile_of(model)
    return bool(re.fullmatch(profile.models, model if profile is ULTRALYTICS else model.partition(":")[2]))


def check_model(place: str, model: JsonValue) -> str:
    """The name in its one spelling."""
    if not (isinstance(model, str) and 0 < len(model) < 4096):
        raise InputError(
            f"{place}: {model!r:.80} is not valid. Give a .pt or .yaml model, such as yolo11n.pt, "
            "or a name such as timm:resnet18."
        )
    profile = profile_of(model)
    if profile.name not in FAMILIES:
        return model
    spelt = f"{profile.name}:{model.partition(':')[2].strip()}"
    for name in (spelt, spelt.lower()):
        if is_published(name):
            return name
    names = " or ".join([profile.example, *profile.more_examples])
    raise InputError(f"{place}: {model!r:.200} is not a {profile.name} model. Give a name such as {names}.")


def check_installed(place: str, model: str) -> None:
    """Where the job is to run. The machine that submits it needs no trainer."""
    name = profile_of(model).name
    if is_own(model) and name not in installed():
        raise InputError(
            f"{place}: {model!r:.200} needs a trainer named {name}, and none is installed where the job would run. "
            f"{suggest(name, [*FAMILIES, *installed()])}"
        )
