"""Checks an uploaded dataset in a process of its own, so that its memory and its crashes are not the API's."""

import subprocess
import sys
import threading
from pathlib import Path

from yolotune.data.problems import refusal
from yolotune.data.summary import Check
from yolotune.data.unpack import Limits, is_archive
from yolotune.domain.errors import InputError

_AT_ONCE = threading.Semaphore(2)
_MOST_SECONDS = 3 * 3600
_REFUSED = 2


class BadDatasetError(InputError):
    def __init__(self, check: Check) -> None:
        super().__init__("\n".join(f"data: {line}" for line in str(refusal(check.problems)).splitlines()))
        self.check = check


def inspect_dataset(archive: Path, most_bytes: int) -> Check:
    """Unpacks beside the archive."""
    if not is_archive(archive):
        raise InputError("data: this is not a zip or tar archive. Send the archive itself, not a form or a part of it.")
    command = [sys.executable, "-P", "-m", __name__, str(archive), str(most_bytes)]
    try:
        with _AT_ONCE:
            done = subprocess.run(command, capture_output=True, timeout=_MOST_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"data: checking it took more than {_MOST_SECONDS // 3600} hours. Send less.") from None
    if done.returncode == _REFUSED:
        raise InputError(_answer(archive).read_text("utf-8").replace(f"{archive.parent}/", ""))
    if done.returncode:
        raise RuntimeError(f"The dataset check ended with status {done.returncode}: {done.stderr[-2000:]!r}")
    check = Check.model_validate_json(_answer(archive).read_bytes())
    if check.errors:
        raise BadDatasetError(check)
    return check


def _answer(archive: Path) -> Path:
    return archive.with_name("answer")


def _check_here(archive: Path, most_bytes: int) -> None:
    from yolotune.data.check import check

    try:
        found = check(str(archive), cache=archive.parent / "cache", limits=Limits(bytes=most_bytes))
    except InputError as error:
        _answer(archive).write_text(str(error), "utf-8", errors="replace")
        sys.exit(_REFUSED)
    _answer(archive).write_text(found.model_dump_json(), "utf-8")


if __name__ == "__main__":
    _check_here(Path(sys.argv[1]), int(sys.argv[2]))
