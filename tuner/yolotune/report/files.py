"""The result files: their names, and writing them to the store.

What draws and judges is imported where it is used, so that a job starts without waiting for it.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from yolotune.domain import usage
from yolotune.domain.details import LABELS, PREDICTIONS, Inspection
from yolotune.domain.history import History
from yolotune.domain.origin import copy_unmarked
from yolotune.domain.record import Config
from yolotune.domain.result import Result
from yolotune.search.confirmation import completed
from yolotune.store.jobs import StoredJob

if TYPE_CHECKING:
    from yolotune.training.protocol import Export

SETTINGS, WEIGHTS, REPEAT = usage.SETTINGS, usage.WEIGHTS, usage.REPEAT
TRIALS = "trials.csv"
REPORT = "report.html"
RESULT = "result.json"
COCO = "coco-predictions"
NAMES = (SETTINGS, WEIGHTS, TRIALS, REPORT, RESULT, COCO, REPEAT)


def store_results(stored: StoredJob, history: History, export: Callable[[Config], "Export"]) -> None:
    from yolotune.report.verdict import best_repeat, conclude

    result, store = conclude(history), stored.store
    trial = best_repeat(history, result.exported)
    assert trial.key
    exported = export(trial.config)
    with tempfile.TemporaryDirectory() as folder:
        copy, plain = Path(folder, "copy"), Path(folder, "plain")
        stored.load_checkpoint(trial.key, copy)
        copy_unmarked(copy, plain)
        store.upload(f"{stored.artifacts}/{WEIGHTS}", plain)
        for name, key in coco_files(stored, history).items():
            store.download(key, copy)
            store.upload(f"{stored.artifacts}/{name}", copy)
    for entry in list(store.list(f"{stored.artifacts}/{REPEAT}")):  # before a larger budget, another trial's
        store.delete(entry.key)
    commands = usage.Usage(train=exported.train, use=exported.use, files=list(exported.files))
    result = result.model_copy(update={"usage": commands})
    written = {SETTINGS: settings_yaml(exported.settings), RESULT: result.model_dump_json(indent=1).encode()}
    for name, content in {**exported.files, **written}.items():
        store.write(f"{stored.artifacts}/{name}", content)
    store_report(stored, history, finished=True)


def store_report(stored: StoredJob, history: History, finished: bool = False) -> None:
    for name, content in report_files(history, finished, stored).items():
        stored.store.write(f"{stored.artifacts}/{name}", content)


def report_files(history: History, finished: bool = False, stored: StoredJob | None = None) -> dict[str, bytes]:
    """The files that an unfinished job has too."""
    from yolotune.report.html import report_html
    from yolotune.report.trials import trials_csv
    from yolotune.report.verdict import conclude

    result = conclude(history) if finished or history.succeeded else None
    if result and stored and stored.store.exists(key := f"{stored.artifacts}/{RESULT}"):  # only a family can tell
        result = result.model_copy(update={"usage": Result.model_validate_json(stored.store.read(key)).usage})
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
    from yolotune.report.verdict import best_repeat

    return {side: best_repeat(history, side).number for side in ("baseline", "tuned") if completed(history, side)}


def settings_yaml(settings: Config) -> bytes:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, encoding="utf-8")
