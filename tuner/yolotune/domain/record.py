"""The base of everything that crosses an edge: the job, the journal, the result."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, JsonValue, model_validator

from yolotune.domain.errors import suggest

Config = dict[str, JsonValue]
"""Training settings by name."""

Task = Literal["detect", "segment", "pose", "obb", "classify"]
Split = Literal["train", "val", "test"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Specification(Record):
    """A record that users write, so a misspelt field is answered with the nearest real one."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f"{name} is not a setting. {suggest(str(name), cls.model_fields)}")
        return given
