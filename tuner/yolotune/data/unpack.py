"""Unpacks a zip or tar archive that may be hostile: once, under the cache, by its content."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from yolotune.data.cache import build_once, key_of, write_whole
from yolotune.data.progress import Progress, silent
from yolotune.data.tree import is_absolute, is_junk, parts, stamp
from yolotune.domain.digest import file_digest
from yolotune.domain.errors import InputError

_MAX_DEPTH = 64
_MAX_HEADER_BYTES = 1 << 20
_MAGIC = (b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")


@dataclass(frozen=True)
class Limits:
    """On what an archive expands to."""

    bytes: int = 500 << 30
    files: int = 5_000_000


DEFAULT_LIMITS = Limits()


def is_archive(path: Path) -> bool:
    """By its first bytes, since an upload has no name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(262)
    return start.startswith(_MAGIC) or start[257:] == b"ustar"


def unpack(archive: Path, cache: Path, *, limits: Limits = DEFAULT_LIMITS, progress: Progress | None = None) -> Path:
    """The folder with the archive's files. It holds no links, and nothing is written outside it."""
    cache = cache.resolve()
    remembered = cache / "hashes" / key_of(str(archive.resolve()), stamp(str(archive)))
    if not remembered.exists():
        write_whole(remembered, file_digest(archive).encode())
    folder = cache / "archives" / remembered.read_text()
    return build_once(folder, lambda draft: _extract(archive, draft, limits, progress or silent))


def _extract(archive: Path, folder: Path, limits: Limits, progress: Progress) -> None:
    total, written, name = archive.stat().st_size, 0, ""
    try:
        with archive.open("rb") as file:
            is_zip = file.read(2) == b"PK"
            file.seek(0)
            members = _zip_members(file, limits) if is_zip else _tar_members(file)
            for count, (name, size, content) in enumerate(members, 1):
                written += size
                _check_limits(written, count, limits)
                steps = parts(name)
                if is_absolute(name.lstrip("~")) or ".." in steps or len(steps) > _MAX_DEPTH:
                    raise InputError(f"data: {name!r:.200} lies outside the archive. Pack it with relative paths.")
                if any(map(is_junk, steps)):
                    continue
                target = folder.joinpath(*steps)
                (target.parent if content else target).mkdir(parents=True, exist_ok=True)
                if content:
                    with target.open("xb") as copy:
                        shutil.copyfileobj(content, copy)
                if count % 500 == 0:
                    progress("Unpacking", file.tell(), total)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"data: the archive holds {name!r:.200} twice. Pack it again.") from error
    except InputError:
        raise
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError) as error:
        raise InputError(f"data: this is not a whole zip or tar archive ({error}). Pack or send it again.") from error
    except RuntimeError as error:  # how zipfile reports a password, or a compression method that it lacks
        raise InputError("data: the zip is encrypted, or compressed in an unusual way. Use a plain zip.") from error
    except OSError as error:
        raise InputError(f"data: {name!r:.200} could not be unpacked: {error.strerror or error}.") from error
    progress("Unpacking", total, total)


def _check_limits(size: int, count: int, limits: Limits) -> None:
    if size > limits.bytes:
        raise InputError(f"data: the archive expands past the limit of {limits.bytes:,} bytes. Send fewer pictures.")
    if count > limits.files:
        raise InputError(f"data: the archive holds more than the limit of {limits.files:,} files. Send fewer pictures.")


def _refuse_link(name: str) -> InputError:
    return InputError(
        f"data: {name!r:.200} is a link or device, which an archive may not hold. "
        "Pack the files themselves (tar --dereference --hard-dereference)."
    )


def _zip_members(file: IO[bytes], limits: Limits) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        _check_limits(sum(member.file_size for member in members), len(members), limits)  # zipfile holds each to it
        for member in members:
            name = member.filename
            if not member.flag_bits & 0x800:  # macOS writes UTF-8 names without the flag that says so
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            if stat.S_ISLNK(member.external_attr >> 16):
                raise _refuse_link(name)
            if name.endswith(("/", "\\")):
                yield name, 0, None
            else:
                with archive.open(member) as content:
                    yield name, member.file_size, content


class _BoundedHeader(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        # tarfile reads an extended header into memory whole, whatever size it claims.
        if self.size < 0 or (not self.isreg() and self.size > _MAX_HEADER_BYTES):
            raise tarfile.ReadError("a header has an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc,no-any-return]


def _tar_members(file: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with tarfile.open(fileobj=file, mode="r:*", tarinfo=_BoundedHeader) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # or memory grows with each file
            if not (member.isreg() or member.isdir()):
                raise _refuse_link(member.name)
            yield member.name, max(member.size, 0), archive.extractfile(member)
        # tarfile takes an archive that was cut between two files for a whole one.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it ends too soon")
