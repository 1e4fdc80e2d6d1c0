"""The search space, and its mapping to the unit cube in which samplers work."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from yolotune.domain.record import Config, Record, Specification


class _Dimension(Specification):
    when: dict[str, list[JsonValue]] = Field(
        default={}, description="Search this only while each named setting has one of the listed values."
    )

    @field_validator("when", mode="before")
    @classmethod
    def _accept_single_values(cls, when: Any) -> Any:
        if not isinstance(when, dict):
            return when
        return {name: values if isinstance(values, list | tuple) else [values] for name, values in when.items()}

    def is_active(self, config: Mapping[str, JsonValue]) -> bool:
        return all(name in config and config[name] in values for name, values in self.when.items())


class Range(_Dimension):
    low: float
    high: float
    log: bool = False
    integer: bool = Field(default=False, description="Settings that only take whole numbers get this by themselves.")
    prior: float | None = Field(default=None, description="Where the search starts.")

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low >= self.high:
            raise ValueError(
                f"low is {self.low:g} and high is {self.high:g}, but low must be the smaller. "
                "To hold a setting fixed, put it in train."
            )
        if self.log and self.low <= 0:
            raise ValueError(
                f"low is {self.low:g}, but a log scale needs a positive bound. Use low: 1e-5, or log: false."
            )
        if self.integer and not (self.low.is_integer() and self.high.is_integer()):
            raise ValueError(f"the bounds are {self.low:g} and {self.high:g}, but this takes whole numbers.")
        if self.prior is not None and not self.contains(self.prior):
            raise ValueError(f"prior is {self.prior:g}, but must lie between {self.low:g} and {self.high:g}.")
        return self

    def contains(self, value: JsonValue) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    def to_unit(self, value: JsonValue) -> float:
        assert isinstance(value, int | float)
        start, end = self.ends
        return (self._scaled(value) - start) / (end - start)

    def from_unit(self, unit: float) -> JsonValue:
        start, end = self.ends
        scaled = start + unit * (end - start)
        value = math.exp(scaled) if self.log else scaled
        # Five digits are more than training can tell apart, and keep the exported settings readable.
        value = min(max(round(value) if self.integer else float(f"{value:.5g}"), self.low), self.high)
        return int(value) if self.integer else value

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.log else value

    @property
    def ends(self) -> tuple[float, float]:
        """Of the scale that the unit interval spans."""
        margin = 0.5 if self.integer else 0.0  # so that the two end values are drawn as often as the others
        return self._scaled(self.low - margin), self._scaled(self.high + margin)


class Choice(_Dimension):
    choices: list[JsonValue] = Field(min_length=1)
    prior: JsonValue = Field(default=None, description="Where the search starts.")

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        for index, choice in enumerate(self.choices):
            if choice in self.choices[:index]:
                raise ValueError(f"{choice!r} is among the choices twice. List each once.")
        if self.prior is not None and not self.contains(self.prior):
            raise ValueError(f"prior is {self.prior!r}, but must be one of the choices.")
        return self

    def contains(self, value: JsonValue) -> bool:
        return value in self.choices

    def to_unit(self, value: JsonValue) -> float:
        return (self.choices.index(value) + 0.5) / len(self.choices)

    def from_unit(self, unit: float) -> JsonValue:
        return self.choices[min(int(unit * len(self.choices)), len(self.choices) - 1)]


def _read_dimension(given: Any) -> Range | Choice:
    """Picks the kind here, so that an error speaks of the one that the user meant."""
    match given:
        case Range() | Choice():
            return given
        case {"choices": _}:
            return Choice.model_validate(given)
        case {}:
            return Range.model_validate(given)
        case [*values] if all(isinstance(value, str | bool) for value in values):
            return Choice(choices=values)
        case [low, high]:
            return Range(low=low, high=high)
        case [int() | float() as low, int() | float() as high, int() | float() as gain] if (
            low < high and 0 <= gain <= 1
        ):
            raise ValueError(
                f"{given} could be a range with model.tune()'s gain, or three choices. "
                f"Write [{low}, {high}], or {{choices: {given}}}."
            )
    raise ValueError(
        f"{given!r:.80} is neither a range nor a choice. Write [low, high], {{low: .., high: .., log: true}} "
        "or {choices: [..]}. To hold a setting fixed, put it in train."
    )


Dimension = Annotated[Range | Choice, BeforeValidator(_read_dimension)]


class Space(Record):
    dimensions: dict[str, Dimension]
    """A dimension comes after those that its condition names."""
    priors: list[Config] = []
    """Settings known to be good, the best bet first. The search tries them, then looks around them."""

    def decode(self, point: Sequence[float]) -> Config:
        """The settings at a point of the unit cube, less those whose condition does not hold there."""
        config: Config = {}
        for (name, dimension), unit in zip(self.dimensions.items(), point, strict=True):
            if dimension.is_active(config):
                config[name] = dimension.from_unit(float(unit))
        return config

    def encode(self, config: Mapping[str, JsonValue]) -> list[float]:
        """The point for these settings, with NaN for each that is absent or outside the space."""
        return [
            dimension.to_unit(config[name]) if name in config and dimension.contains(config[name]) else math.nan
            for name, dimension in self.dimensions.items()
        ]
