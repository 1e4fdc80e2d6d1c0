"""Writes the result files to the store, and copies them from there to the user's folder."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import yaml

from yolotune.domain.history import History
from yolotune.domain.record import Config
from yolotune.report.html import report_html
from yolotune.report.trials import trials_csv
from yolotune.report.verdict import best_repeat, conclude
from yolotune.store.jobs import StoredJob

SETTINGS = "best_hyperparameters.yaml"
WEIGHTS = "weights/best.pt"
TRIALS = "trials.csv"
REPORT = "report.html"
RESULT = "result.json"
NAMES = (SETTINGS, WEIGHTS, TRIALS, REPORT, RESULT)


def store_results(stored: StoredJob, history: History, stock_settings: Callable[[Config], Config]) -> None:
    result, store = conclude(history), stored.store
    exported = best_repeat(history, result.exported)
    assert exported.key
    with tempfile.TemporaryDirectory() as folder:
        store.download(exported.key, Path(folder, "weights"))
        store.upload(f"{stored.artifacts}/{WEIGHTS}", Path(folder, "weights"))
    store.write(f"{stored.artifacts}/{SETTINGS}", settings_yaml(stock_settings(exported.config)))
    store.write(f"{stored.artifacts}/{RESULT}", result.model_dump_json(indent=1).encode())
    store_report(stored, history, finished=True)


def store_report(stored: StoredJob, history: History, finished: bool = False) -> None:
    for name, content in report_files(history, finished).items():
        stored.store.write(f"{stored.artifacts}/{name}", content)


def report_files(history: History, finished: bool = False) -> dict[str, bytes]:
    """The files that an unfinished job has too."""
    result = conclude(history) if finished or history.succeeded else None
    return {TRIALS: trials_csv(history).encode(), REPORT: report_html(history, result).encode()}


def settings_yaml(settings: Config) -> bytes:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, encoding="utf-8")
