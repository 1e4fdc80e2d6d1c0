"""The two ways in which a job goes wrong, and the wording of validation errors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from pydantic import ValidationError


class InputError(ValueError):
    """The user can fix this by changing what they gave us. The message names the field, value, rule and fix."""


class DeadSettingError(InputError):
    """No value of a searched setting would change a trial. A recipe's own is dropped, and a user's is refused."""

    def __init__(self, name: str, reason: str, model: str | None = None) -> None:
        super().__init__(name, reason, model)
        self.name, self.reason, self.model = name, reason, model

    def __str__(self) -> str:
        fix = f"Add when: {{model: [...]}}, without {self.model}." if self.model else "Leave it out."
        return f"space.{self.name}: searching it would change nothing, because {self.reason}. {fix}"


class ReshapingError(DeadSettingError):
    """A searched setting would take trials past what was measured for the limits. It is dropped or refused alike."""

    REASON = "it changes a model's speed or size, which limits and pareto measure only for each model and imgsz"

    def __init__(self, name: str, reason: str = REASON, model: str | None = None) -> None:
        super().__init__(name, reason, model)

    def __str__(self) -> str:
        return f"space.{self.name}: {self.reason}. Fix it in train, or give each architecture as a model."


class JobError(RuntimeError):
    """The job could not finish. The message says what to look at."""


@contextmanager
def about_further(name: str | None) -> Iterator[None]:
    """Says which of a job's further datasets a refusal is about. None is the job's own."""
    try:
        yield
    except InputError as error:
        if name is None:
            raise
        raise InputError(f"further_data.{name}: {str(error).removeprefix('data: ')}") from None


def suggest(word: str, known: Iterable[str]) -> str:
    """The sentence that ends an error about an unknown name."""
    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]}?"
    names = list(by_lower.values())
    return f"Use one of: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


def explain(error: ValidationError, *prefix: str) -> InputError:
    """One line for each field that pydantic refused."""
    lines = []
    for problem in error.errors():
        field = ".".join(map(str, (*prefix, *problem["loc"])))
        if problem["type"] == "value_error":
            message = str(problem["ctx"]["error"])
        elif problem["type"] == "missing":
            message = "it is required."
        else:
            message = f"{problem['input']!r:.80} is not valid. {problem['msg']}."
        lines.append(f"{field}: {message}" if field else message)
    return InputError("\n".join(lines))
