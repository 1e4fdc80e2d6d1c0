"""What is known of a model family without importing it: its names, its tasks and its settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import JsonValue

from yolotune.domain.errors import InputError
from yolotune.domain.record import Task

MANY = 100_000


@dataclass(frozen=True)
class Argument:
    kind: Literal["float", "int", "choice"]
    low: float = 0
    high: float = 1
    choices: tuple[JsonValue, ...] = ()
    searchable: bool = True

    @property
    def rule(self) -> str:
        if self.kind == "choice":
            return f"one of {', '.join('null' if choice is None else str(choice) for choice in self.choices)}"
        return f"a {'whole ' if self.kind == 'int' else ''}number from {self.low:.10g} to {self.high:.10g}"

    def check(self, place: str, value: JsonValue) -> JsonValue:
        """The value in its one spelling. `place` is where the job has it, such as train.lr0."""
        if self.kind == "choice":
            for choice in self.choices:
                if str(choice).lower() == str(value).lower():
                    return choice
        elif isinstance(value, int | float) and not isinstance(value, bool) and self.low <= value <= self.high:
            if self.kind == "float":
                return float(value)
            if value == int(value):
                return int(value)
        part, _, name = place.partition(".")
        meant_to_search = part == "train" and self.searchable and isinstance(value, list | dict)
        fix = f" To search it, write it under space, as space.{name}." if meant_to_search else ""
        raise InputError(f"{place}: {value!r:.80} is not valid. Give {self.rule}.{fix}")


def choice(*choices: JsonValue, searchable: bool = True) -> Argument:
    return Argument("choice", choices=choices, searchable=searchable)


@dataclass(frozen=True)
class Profile:
    name: str
    """What its models' names start with, before the colon."""
    module: str
    """Its `Family`, which only drivers and workers import."""
    tasks: tuple[Task, ...]
    models: str
    """A regular expression for a published model's name, less the prefix. It must match no path and no address."""
    example: str
    arguments: Mapping[str, Argument] | None
    """All that a job may fix or search. None for a user's trainer, until its module has been imported."""
    more_examples: tuple[str, ...] = ()
    lacks: Callable[[str], Mapping[str, str]] = lambda model: {}
    """Why this model has no such setting, to follow "because". It may name some of `arguments`."""
    only_for: Mapping[str, tuple[Task, ...]] = field(default_factory=dict)
    """The settings that some of its tasks do not use, each with the tasks that do."""
    several_gpus: bool = False
    """Whether one trial can train on more than one."""
    other_forms: Callable[[str, str, JsonValue], JsonValue] | None = None
    """Checks a place, a name and a value, for a family whose values can take more forms than `Argument.check`'s."""
    ignored: frozenset[str] = frozenset()
    """Accepted in `train`, and never passed on to a trial."""
    refused: Mapping[str, tuple[JsonValue, str]] = field(default_factory=dict)
    """The one harmless value of each, which is accepted and ignored, and why any other is refused."""
