"""Reads the settings to start from out of files, on the user's machine. A job holds only the settings."""

import csv
import json
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from yolotune.domain.errors import InputError
from yolotune.domain.families import FAMILIES, ULTRALYTICS
from yolotune.domain.trial import BASELINE, CONFIRM

Row = dict[str, Any]

_BEST = 3
"""How many trials a file of results gives."""
_MAX_BYTES = 50_000_000
_IN_A_FOLDER = ("trials.csv", "tune_results.ndjson", "tune_results.csv", "best_hyperparameters.yaml")
_TUNE = {"optimizer": "AdamW"}
"""What model.tune() trains with unless told otherwise, and writes into none of its results."""


def read_warm_start(given: Any, searched: Iterable[str], parse: Callable[[str, str], Any]) -> list[Any]:
    """`given` is settings, a path, or a list of either. `parse` reads YAML."""
    known = [item for profile in (ULTRALYTICS, *FAMILIES.values()) for item in (profile.arguments or {}).items()]
    kept = {name for name, argument in known if argument.searchable} | set(searched)
    starts = []
    for source in given if isinstance(given, list) else [given]:
        if not isinstance(source, str):
            starts.append(source)
            continue
        file = _find(source)
        try:
            rows = _read(file, parse)
            found = [settings for row in rows if (settings := {name: row[name] for name in row if name in kept})]
        except (ValueError, KeyError, TypeError, AttributeError, OSError, csv.Error, RecursionError) as error:
            raise InputError(f"warm_start: {file} cannot be read as tuning results ({error!r:.200}).") from None
        if not found:
            raise InputError(f"warm_start: {file} holds no settings that scored above zero. Give another file.")
        starts += found
    return starts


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
