"""The one specification that the command line, Python and REST share."""

import re
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, ValidationError, ValidatorFunctionWrapHandler, field_validator

from yolotune.domain.errors import explain
from yolotune.domain.record import Config, Specification
from yolotune.domain.space import Choice, Dimension
from yolotune.domain.variant import Measure, round_imgsz

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([dhms])(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)? ?", re.IGNORECASE)
MAX_BUDGET = 100_000

DatasetName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")]


def read_duration(text: str) -> float:
    parts = _DURATION.findall(text) if not _DURATION.sub("", text) else []
    return sum(float(number) * _SECONDS[unit.lower()] for number, unit in parts)


class Resources(Specification):
    gpus: float | None = Field(default=None, ge=0, description="GPUs for each trial. A fraction shares one.")
    cpus: float | None = Field(default=None, gt=0, description="CPU cores for each trial.")
    max_parallel: int | None = Field(default=None, ge=1, description="The most trials that run at once.")


class Job(Specification):
    data: str = Field(min_length=1, description="A dataset file or folder; on the service, an id or s3:// address.")
    model: str | None = Field(
        default=None,
        min_length=1,
        description="Ultralytics weights or YAML, or a name such as timm:resnet18. By default, yolo11n for the task.",
    )
    epochs: int = Field(default=100, ge=1, le=100_000, description="The full training that the result is tuned for.")
    imgsz: int = Field(default=640, ge=32, le=16_384)
    budget: float | str = Field(
        default=20.0, description="Full trainings, confirmation included; or wall time such as 8h."
    )
    recipe: str = "asha-bo"
    options: Config = Field(default={}, description="The recipe's own settings.")
    objective: str | dict[str, float] | None = Field(
        default=None, description="A metric, or weights by metric. By default, what Ultralytics ranks by."
    )
    space: dict[str, Dimension] | None = Field(default=None, min_length=1, description="Replaces the default space.")
    train: Config = Field(default={}, description="The model's settings that are held fixed in every trial.")
    further_data: dict[DatasetName, Annotated[str, Field(min_length=1)]] = Field(
        default={},
        max_length=10,
        exclude_if=lambda given: not given,  # a job's default folder is named after its JSON
        description="More datasets by name, each given as data is, on which a recipe checks its winner.",
    )
    warm_start: list[Config] = Field(default=[], max_length=100, description="Settings to try first.")
    limits: dict[Measure, PositiveFloat] = Field(default={}, description="The most that a result may measure.")
    pareto: Measure | None = Field(default=None, description="Search the objective's trade-off against this measure.")
    resources: Resources = Resources()
    confirm_seeds: int | None = Field(
        default=None, ge=1, le=100, description="Repeats of the winner and of the baseline. By default 1 to 3."
    )
    group_by: str | None = Field(
        default=None,
        max_length=200,
        description="A regular expression on picture paths. Splits that we make keep equal matches together.",
    )
    seed: int = Field(default=0, ge=0, lt=2**31)
    name: str | None = Field(default=None, min_length=1, max_length=200)
    webhook: str | None = Field(
        default=None, min_length=1, max_length=2000, description="On the service, an address to POST to at the end."
    )

    @field_validator("budget", mode="before")
    @classmethod
    def _check_budget(cls, budget: Any) -> float | str:
        if isinstance(budget, str) and read_duration(budget):
            return budget
        if isinstance(budget, str) and re.fullmatch(r"\d+(\.\d+)?", budget):
            budget = float(budget)
        if isinstance(budget, int | float) and not isinstance(budget, bool) and 0 < budget <= MAX_BUDGET:
            return float(budget)
        raise ValueError(
            f"{budget!r:.80} is not a budget. Give a number of full trainings up to {MAX_BUDGET:,}, such as 20, "
            "or a wall time, such as 8h or 1h30m."
        )

    @field_validator("epochs", "imgsz", "confirm_seeds", "seed", mode="before")
    @classmethod
    def _refuse_booleans(cls, number: Any) -> Any:
        if isinstance(number, bool):
            raise ValueError(f"{number} is not valid. Give a whole number.")
        return number

    @field_validator("group_by")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError) as error:
            raise ValueError(f"{pattern} is not a regular expression: {error}.") from None
        return pattern

    @field_validator("objective", mode="wrap")
    @classmethod
    def _explain_objective(cls, objective: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(objective)
        except ValidationError:
            raise ValueError(
                f"{objective!r:.80} is not an objective. Give a metric, such as mAP50, or weights by metric, "
                "such as {mAP50: 0.7, recall: 0.3}."
            ) from None

    @property
    def wall_seconds(self) -> float | None:
        return read_duration(self.budget) if isinstance(self.budget, str) else None

    @property
    def searched_models(self) -> list[str]:
        models = (self.space or {}).get("model")
        return [str(name) for name in models.choices] if isinstance(models, Choice) else []

    @property
    def datasets(self) -> dict[str, str]:
        """Its own and the further ones, by their place in the job."""
        return {"data": self.data} | {f"further_data.{name}": source for name, source in self.further_data.items()}

    @property
    def models(self) -> list[str]:
        """Its own, if it names one, and then those that it searches."""
        return list(dict.fromkeys(filter(None, [self.model, *self.searched_models])))

    def with_models(self, names: dict[str, str]) -> "Job":
        """The same job, with some of the models that it searches under other names."""

        def rename(value: Any, is_model: bool) -> Any:
            if isinstance(value, dict):
                return {key: rename(item, is_model or key == "model") for key, item in value.items()}
            if isinstance(value, list):
                return [rename(item, is_model) for item in value]
            return names.get(value, value) if is_model else value

        try:
            return Job.model_validate(rename(self.model_dump(), False)) if names else self
        except ValidationError as error:  # two names for one file
            raise explain(error) from None

    def epoch_cost(self, config: Config) -> float:
        """In epochs at the job's own image size."""
        size = config.get("imgsz")
        return (size / round_imgsz(self.imgsz)) ** 2 if isinstance(size, int) else 1.0

    @property
    def dearest_epoch(self) -> float:
        """The most that an epoch of the search can cost, which is what a plan allows for."""
        sizes = (self.space or {}).get("imgsz")
        if not isinstance(sizes, Choice):
            return 1.0
        return max(self.epoch_cost({"imgsz": size}) for size in [*sizes.choices, *([None] if sizes.when else [])])

    def has_more_budget_than(self, other: "Job") -> bool:
        """Full trainings and wall time cannot be compared."""
        if isinstance(self.budget, str) and isinstance(other.budget, str):
            return read_duration(self.budget) > read_duration(other.budget)
        return not isinstance(self.budget, str) and not isinstance(other.budget, str) and self.budget > other.budget

    def differences(self, other: "Job") -> list[str]:
        """The settings that make the other a different job. Its files' contents count, not their paths."""
        ignored: Any = {"data": True, "model": True, "name": True, "webhook": True, "budget": True, "resources": True}
        mine, theirs = (
            job.model_dump(exclude=ignored | {"train": {"device"}}) | {"further_data": sorted(job.further_data)}
            for job in (self, other)
        )
        return [
            f"{name} was {mine[name]!r:.200}, not {theirs[name]!r:.200}" for name in mine if mine[name] != theirs[name]
        ]
