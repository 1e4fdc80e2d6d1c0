"""Reads the settings to start from out of files, on the user's machine. A job holds only the settings."""

import csv
import json
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

from yolotune.domain.errors import InputError
from yolotune.domain.families import FAMILIES, ULTRALYTICS, is_own
from yolotune.domain.families.shared import PLATEAU, SHARED
from yolotune.domain.job import Job
from yolotune.domain.trial import BASELINE, CONFIRM
from yolotune.domain.variant import Measure

Row = dict[str, Any]

FIXED_COLUMNS = ("trial", "stage", "state", "epochs_trained", "objective", "seed", "seconds")
"""Of trials.csv."""
_NEVER_SEARCHED = frozenset(
    {*FIXED_COLUMNS, "fidelity", "proxy_objective", *get_args(Measure), "fitness", *Job.model_fields, "task"}
    | {name for name, argument in (SHARED | PLATEAU).items() if not argument.searchable}
)
"""What the results of a user's own trainer hold beside its settings."""
_BEST = 3
"""How many trials a file of results gives."""
_MAX_BYTES = 50_000_000
_IN_A_FOLDER = ("trials.csv", "tune_results.ndjson", "tune_results.csv", "best_hyperparameters.yaml")
_TUNE = {"optimizer": "AdamW"}
"""What model.tune() trains with unless told otherwise, and writes into none of its results."""


def read_warm_start(job: Mapping[str, Any], parse: Callable[[str, str], Any]) -> list[Any]:
    """The job is not yet checked. Its `warm_start` is settings, a path, or a list of either. `parse` reads YAML."""
    given, is_kept, starts = job["warm_start"] or [], _is_setting(job), []
    for source in given if isinstance(given, list) else [given]:
        if not isinstance(source, str):
            starts.append(source)
            continue
        file = _find(source)
        try:
            rows = _read(file, parse)
            found = [settings for row in rows if (settings := {name: row[name] for name in row if is_kept(name)})]
        except (ValueError, KeyError, TypeError, AttributeError, OSError, csv.Error, RecursionError) as error:
            raise InputError(f"warm_start: {file} cannot be read as tuning results ({error!r:.200}).") from None
        if not found:
            raise InputError(f"warm_start: {file} holds no settings that scored above zero. Give another file.")
        starts += found
    return starts


def _is_setting(job: Mapping[str, Any]) -> Callable[[str], bool]:
    """Only the driver knows the settings of a user's own trainer, so it is left to refuse what is not one."""
    space = job["space"] if isinstance(job.get("space"), dict) else {}
    known = [item for profile in (ULTRALYTICS, *FAMILIES.values()) for item in (profile.arguments or {}).items()]
    kept = {name for name, argument in known if argument.searchable} | set(space)
    listed = space.get("model")
    listed = listed.get("choices") if isinstance(listed, dict) else listed
    models = [job.get("model"), *(listed if isinstance(listed, list) else [])]
    has_own = any(isinstance(model, str) and is_own(model) for model in models)
    return lambda name: name in kept or (has_own and name not in _NEVER_SEARCHED)


def _find(source: str) -> Path:
    path = Path(source).expanduser()
    for file in (path, *(path / name for name in _IN_A_FOLDER)):
        if os.path.isfile(file):  # noqa: PTH113 (Path's raises on a long name)
            if file.stat().st_size > _MAX_BYTES:
                raise InputError(f"warm_start: {file} is over {_MAX_BYTES // 10**6} MB. Give a file of results.")
            return file
    raise InputError(
        f"warm_start: {source!r:.200} is neither a file nor a folder that holds {' or '.join(_IN_A_FOLDER)}. "
        "Give an earlier job's --out, the folder that model.tune() wrote, or settings such as {lr0: 0.003}."
    )


def _read(file: Path, parse: Callable[[str, str], Any]) -> list[Row]:
    text = file.read_text(encoding="utf-8-sig")
    lines = [line for line in text.splitlines() if line.strip(" ,;\t")]
    match file.suffix.lower():
        case ".ndjson" | ".jsonl":
            records = [record for record in map(json.loads, lines) if not record.get("failed_datasets")]
            return _best([_TUNE | record["hyperparameters"] | {"fitness": record["fitness"]} for record in records])
        case ".csv":
            rows = [row for row in _table(lines) if row.get("stage") not in (BASELINE, CONFIRM)]
            return _best([{"fitness": row.get("objective")} | row for row in rows])
        case ".yaml" | ".yml":
            listed = parse(text, f"warm_start: {file}")
            if isinstance(listed, list):
                return listed
            return [_TUNE | listed if "Best fitness=" in text else dict(listed)]
    raise ValueError("it is not a .csv, .ndjson or .yaml file")


def _table(lines: list[str]) -> list[Row]:
    header = lines[0].lower() if lines else ""
    if "fitness" not in header and "objective" not in header:
        raise ValueError("it has no column named fitness or objective")
    rows = csv.DictReader([header, *lines[1:]], delimiter=max(",;\t", key=header.count))
    return [
        {"_".join(name.split()): _cell(text.strip()) for name, text in row.items() if name and text and text.strip()}
        for row in rows
    ]


def _cell(text: str) -> Any:
    try:
        return json.loads(text if text.startswith("[") else text.replace(",", "."))  # a decimal comma
    except ValueError:
        return text


def _best(rows: list[Row]) -> list[Row]:
    """model.tune() scores a failed trial as zero."""
    scored = [row for row in rows if isinstance(row["fitness"], int | float) and 0 < row["fitness"] < math.inf]
    return sorted(scored, key=lambda row: -row["fitness"])[:_BEST]
