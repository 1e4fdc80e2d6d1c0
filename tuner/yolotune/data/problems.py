"""Collects what is wrong with a dataset, so that thousands of like problems become one line."""

import unicodedata
from collections import Counter
from typing import Literal

from yolotune.domain.dataset import Problem
from yolotune.domain.errors import InputError

_EXAMPLES = 3


def plain(text: str) -> str:
    """With accents in one encoding, and without the stray bytes of a file name, which JSON cannot carry."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.encode(errors="replace").decode())


class UnusableError(Exception):
    """A problem after which nothing more can be read."""

    def __init__(self, kind: str, file: str | None, message: str, line: int | None = None) -> None:
        self.problem = Problem(severity="error", kind=kind, file=file, line=line, message=plain(message))


class Problems:
    def __init__(self) -> None:
        self._examples: dict[tuple[str, str, str], list[Problem]] = {}
        self._counts: Counter[tuple[str, str, str]] = Counter()

    def error(self, kind: str, file: str | None, message: str, line: int | None = None) -> None:
        self._add("error", kind, file, message, line, "")

    def warn(self, kind: str, file: str | None, message: str, line: int | None = None, *, topic: str = "") -> None:
        """Warnings of one kind collapse together unless their topics differ."""
        self._add("warning", kind, file, message, line, topic)

    def report(self, fault: UnusableError) -> None:
        self.error(fault.problem.kind, fault.problem.file, fault.problem.message, fault.problem.line)

    def _add(
        self,
        severity: Literal["error", "warning"],
        kind: str,
        file: str | None,
        message: str,
        line: int | None,
        topic: str,
    ) -> None:
        key = (severity, kind, topic)
        self._counts[key] += 1
        if self._counts[key] <= 1 + _EXAMPLES:
            problem = Problem(severity=severity, kind=kind, file=file, line=line, message=plain(message))
            self._examples.setdefault(key, []).append(problem)

    def collapsed(self) -> list[Problem]:
        problems = []
        for key, (first, *others) in self._examples.items():
            message, count = first.message, self._counts[key]
            if others:
                places = dict.fromkeys(f"{p.file}, line {p.line}" if p.line else p.file or "" for p in others)
                message += f" ({count - 1:,} more like it: {'; '.join(places)}{'; ...' * (count > 1 + _EXAMPLES)})"
            problems.append(first.model_copy(update={"message": message, "count": count}))
        return problems


def some(names: list[str], most: int = 6) -> str:
    """The first few of a list, for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def refusal(problems: list[Problem]) -> InputError:
    return InputError("\n".join(str(problem) for problem in problems if problem.severity == "error"))
