"""Published weights: from the cache, to which the administrator's library is linked, or else downloaded once."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from yolotune.domain.errors import InputError
from yolotune.settings import Settings


def pretrained_file(name: str, source: str, download: Callable[[Path], Path]) -> Path:
    """`source` is for a user who must fetch it by hand. `download` is given an empty folder, and returns its file."""
    path = Settings().cache.absolute() / "models" / name
    assert path.name == name
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.is_file():
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                try:
                    download(Path(folder)).resolve().replace(path)
                except Exception as error:  # each library has errors of its own for a missing network
                    raise InputError(
                        f"model: its weights, {name}, could not be downloaded ({error!s:.200}). Save {source} "
                        f"under that name in {path.parent}, or in the service's library under weights/, or use "
                        "pretrained=false."
                    ) from error
    return path
