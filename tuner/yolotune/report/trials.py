"""The trial table."""

import csv
import io
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pydantic import JsonValue

from yolotune.domain.history import History
from yolotune.domain.record import Config
from yolotune.domain.warm_start import FIXED_COLUMNS

if TYPE_CHECKING:
    import pandas


def trial_rows(history: History) -> list[Config]:
    """A setting that a trial did not search shows the value that it was given, or is empty if left at its default."""
    setup = history.setup
    tried = (name for trial in history.tried for name in trial.config)  # a warm start may go beyond the space
    names = list(dict.fromkeys([*setup.space.dimensions, *setup.baseline, *tried]))
    rows = []
    for trial in history.trials.values():
        best = None if trial.has_failed else trial.best
        objective = None if trial.is_proxy else best
        facts = (trial.number, trial.stage, trial.state, trial.epochs, objective, trial.seed, round(trial.seconds, 2))
        arguments = setup.arguments(trial.config)
        row: Config = dict(zip(FIXED_COLUMNS, facts, strict=True))
        if history.proxies:  # in a column of their own, because they cannot be compared with full trainings
            row |= {"fidelity": str(trial.fidelity), "proxy_objective": best if trial.is_proxy else None}
        row |= {str(measure): value for measure, value in trial.measures.items()}
        rows.append(row | {name: arguments.get(name) for name in names})
    return rows


def trials_frame(rows: Iterable[Config]) -> "pandas.DataFrame":
    import pandas  # slow to import, and only notebooks ask for it

    return pandas.DataFrame(list(rows) or {name: [] for name in FIXED_COLUMNS}).set_index("trial")


def trials_csv(history: History) -> str:
    rows = trial_rows(history)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, rows[0] if rows else FIXED_COLUMNS))
    writer.writerows([_cell(value) for value in row.values()] for row in rows)
    return text.getvalue()


def _cell(value: JsonValue) -> JsonValue:
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value  # or a spreadsheet would run it
    return value
