"""The checkpoints that a worker wrote last, so that it need not download one to go on with its trial."""

import threading
from pathlib import Path

_MOST_BYTES = 500 * 2**20


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: dict[Path, int] = {}
        self._lock = threading.Lock()

    def put(self, key: str, path: Path) -> None:
        """Moves the file here. The oldest make room for it."""
        with self._lock:
            place = path.rename(self._place(key))
            self._sizes[place] = place.stat().st_size
            while sum(self._sizes.values()) > _MOST_BYTES and (oldest := next(iter(self._sizes))) != place:
                del self._sizes[oldest]
                oldest.unlink(missing_ok=True)

    def take(self, key: str, path: Path) -> bool:
        with self._lock:
            place = self._place(key)
            if self._sizes.pop(place, None) is None or not place.exists():  # old files in /tmp get cleared
                return False
            place.rename(path)
            return True

    def _place(self, key: str) -> Path:
        return self._folder / key.rpartition("/")[2]
