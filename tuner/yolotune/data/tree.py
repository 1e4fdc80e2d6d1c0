"""The one door to a dataset's files. It forgives spelling, keeps to a fence, and remembers what was looked at.

Paths are strings here: with 100,000 pictures, `pathlib` alone would take longer than the check may.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from yolotune.data.problems import UnusableError, plain

_JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "__pycache__"}
_SYNONYMS = {"valid": "val", "validation": "val"}
MAX_TEXT_BYTES = 64 << 20


def fold(name: str) -> str:
    """Equal for names that differ only in letter case, or in how an accent is encoded."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def is_junk(name: str) -> bool:
    return name.startswith(".") or name.lower() in _JUNK


def is_notice(name: str) -> bool:
    return name.lower().startswith(("readme", "license", "licence"))


def suffix(path: str) -> str:
    return path[path.rfind(".") :].lower()


def stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def parts(written: str) -> list[str]:
    """The steps of a path that may have been written on Windows."""
    return [part for part in re.split(r"[/\\]", written) if part not in ("", ".")]


def shared_start(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, one, other)))


def is_absolute(written: str) -> bool:
    return re.match(r"[/\\~]|[A-Za-z]:", written) is not None


def stamp(path: str) -> int:
    """Changes whenever the file does, or the names in the folder do. It is 0 where there is nothing."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return 0
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


@dataclass
class Folder:
    files: list[str]
    folders: list[str]

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        names = self.files + self.folders
        return {_SYNONYMS.get(key := fold(name), key): name for name in names} | {name: name for name in names}

    def match(self, name: str) -> str | None:
        return self._by_spelling.get(name) or self._by_spelling.get(_SYNONYMS.get(key := fold(name), key))


class Tree:
    def __init__(self, base: str, *, named: str | None = None, fence: str | None = None) -> None:
        self.base = base
        """The folder from which files are named in messages."""
        self.named = named
        """The file that the user gave, if it was not a folder."""
        self.fence = fence
        """Nothing outside this folder is looked at. It holds no links, so comparing names is enough."""
        self.stamps: dict[str, int] = {}
        self._folders: dict[str, Folder] = {}

    @cached_property
    def files(self) -> list[str]:
        return list(self.walk(self.base))

    def name(self, path: str) -> str:
        name = path[len(self.base) + 1 :] if path.startswith(self.base + "/") else os.path.relpath(path, self.base)
        return plain(name)

    def allows(self, path: str) -> bool:
        return self.fence is None or (os.path.normpath(path) + "/").startswith(self.fence + "/")

    def watch(self, path: str) -> int:
        """Call this before reading, so that a change made meanwhile is noticed by the next check."""
        if path not in self.stamps and self.allows(path):
            self.stamps[path] = stamp(path)
        return self.stamps.get(path, 0)

    def folder(self, path: str) -> Folder:
        if path not in self._folders:
            folder = Folder([], [])
            if self.watch(path) and os.path.isdir(path):
                try:
                    with os.scandir(path + "/.") as entries:  # the dot fails if names can be listed but not opened
                        for entry in entries:
                            if not is_junk(entry.name):
                                (folder.folders if entry.is_dir() else folder.files).append(entry.name)
                except OSError as error:
                    message = f"the folder cannot be read: {error.strerror}."
                    raise UnusableError("unreadable-file", self.name(path), message) from error
            self._folders[path] = Folder(sorted(folder.files), sorted(folder.folders))
        return self._folders[path]

    def walk(self, path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
        real = os.path.realpath(path)
        if real in above:  # a link back to a folder that we are inside
            return
        folder = self.folder(path)
        yield from (f"{path}/{name}" for name in folder.files)
        for name in folder.folders:
            yield from self.walk(f"{path}/{name}", (*above, real))

    def find(self, start: str, written: str) -> str | None:
        """The file or folder that `written` means, seen from `start`."""
        path = "/" if written.startswith("/") else start
        exact = os.path.normpath(os.path.join(path, *parts(written)))
        if not self.allows(exact):
            return None
        if self.watch(exact):
            return exact
        if is_absolute(written):
            return None
        for part in parts(written):
            if (name := part if part == ".." else self.folder(path).match(part)) is None:
                return None
            path = os.path.normpath(os.path.join(path, name))
        return path if self.watch(path) else None

    def read(self, path: str, limit: int = MAX_TEXT_BYTES) -> bytes:
        try:
            if not self.watch(path):
                raise FileNotFoundError(0, "it is missing, or is a link to nothing")
            with open(path, "rb", buffering=0) as file:
                if (size := os.fstat(file.fileno()).st_size) > limit:
                    raise OSError(0, f"it has {size >> 20:,} MB, and the limit for such a file is {limit >> 20:,} MB")
                return file.readall()
        except OSError as error:
            raise UnusableError("unreadable-file", self.name(path), f"cannot be read: {error.strerror}.") from error

    def text(self, path: str, limit: int = MAX_TEXT_BYTES) -> str:
        try:
            return self.read(path, limit).decode().removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            message = "this is not UTF-8 text. Save the file as UTF-8."
            raise UnusableError("encoding", self.name(path), message, line) from error
