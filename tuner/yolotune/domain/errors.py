"""The two ways in which a job goes wrong, and the wording of validation errors."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class InputError(ValueError):
    """The user can fix this by changing what they gave us. The message names the field, value, rule and fix."""


class JobError(RuntimeError):
    """The job could not finish. The message says what to look at."""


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
