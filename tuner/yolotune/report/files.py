"""Writes the result files to the store, and copies them from there to the user's folder."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import yaml

from yolotune.domain.details import LABELS, PREDICTIONS, Inspection
from yolotune.domain.history import History
from yolotune.domain.record import Config
from yolotune.report.html import report_html
from yolotune.report.trials import trials_csv
from yolotune.report.verdict import best_repeat, conclude
from yolotune.search.confirmation import completed
from yolotune.store.jobs import StoredJob

SETTINGS = "best_hyperparameters.yaml"
WEIGHTS = "weights/best.pt"
TRIALS = "trials.csv"
REPORT = "report.html"
RESULT = "result.json"
COCO = "coco-predictions"
NAMES = (SETTINGS, WEIGHTS, TRIALS, REPORT, RESULT, COCO)


def store_results(stored: StoredJob, history: History, stock_settings: Callable[[Config], Config]) -> None:
    result, store = conclude(history), stored.store
    exported = best_repeat(history, result.exported)
    assert exported.key
    with tempfile.TemporaryDirectory() as folder:
        for name, key in ({WEIGHTS: exported.key} | coco_files(stored, history)).items():
            store.download(key, Path(folder, "copy"))
            store.upload(f"{stored.artifacts}/{name}", Path(folder, "copy"))
    store.write(f"{stored.artifacts}/{SETTINGS}", settings_yaml(stock_settings(exported.config)))
    store.write(f"{stored.artifacts}/{RESULT}", result.model_dump_json(indent=1).encode())
    store_report(stored, history, finished=True)


def store_report(stored: StoredJob, history: History, finished: bool = False) -> None:
    for name, content in report_files(history, finished, stored).items():
        stored.store.write(f"{stored.artifacts}/{name}", content)


def report_files(history: History, finished: bool = False, stored: StoredJob | None = None) -> dict[str, bytes]:
    """The files that an unfinished job has too."""
    result = conclude(history) if finished or history.succeeded else None
    inspections = read_inspections(stored, history) if stored and result else {}
    return {TRIALS: trials_csv(history).encode(), REPORT: report_html(history, result, inspections).encode()}


def read_inspections(stored: StoredJob, history: History) -> dict[str, Inspection]:
    """By side, of a job whose repeats have all been scored."""
    keys = {side: stored.inspection_key(trial) for side, trial in _inspected(history).items()}
    return {
        side: Inspection.model_validate_json(stored.store.read(key))
        for side, key in keys.items()
        if stored.store.exists(key)
    }


def coco_files(stored: StoredJob, history: History) -> dict[str, str]:
    """Their names among the result files, and where the workers left them."""
    files: dict[str, str] = {}
    for side, trial in _inspected(history).items():
        if stored.store.exists(key := stored.inspection_key(trial, PREDICTIONS)):
            files |= {f"{COCO}/{side}.json": key, f"{COCO}/{LABELS}": stored.inspection_key(trial, LABELS)}
    return files


def _inspected(history: History) -> dict[str, int]:
    return {side: best_repeat(history, side).number for side in ("baseline", "tuned") if completed(history, side)}


def settings_yaml(settings: Config) -> bytes:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, encoding="utf-8")
