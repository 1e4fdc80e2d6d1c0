"""A dataset as one file, for sending to a service or a cluster."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from yolotune.data import formats
from yolotune.data.formats import packed
from yolotune.data.problems import refusal
from yolotune.data.progress import Progress, counted, silent
from yolotune.data.source import open_source
from yolotune.data.unpack import DEFAULT_LIMITS, Limits, is_archive, unpack
from yolotune.domain.errors import InputError

__all__ = ["Limits", "is_archive", "pack", "unpack"]


def pack(source: str, archive: Path, *, cache: Path, progress: Progress | None = None) -> None:
    """Writes a tar of what the dataset uses. The same data gives the same bytes. An archive is used as it is."""
    progress = progress or silent
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        draft = Path(scratch) / "dataset.tar"
        if is_archive(given := Path(source).expanduser()):
            try:
                draft.hardlink_to(given.resolve())
            except OSError:  # another file system, or another user's file
                shutil.copyfile(given, draft)
        else:
            _write(source, draft, cache.resolve(), progress)
        draft.replace(archive)


def _write(source: str, archive: Path, cache: Path, progress: Progress) -> None:
    listing = formats.read(open_source(source, cache, DEFAULT_LIMITS, progress))
    if not listing.samples and any(problem.severity == "error" for problem in listing.problems):
        raise refusal(listing.problems)
    with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as tar:
        with tempfile.TemporaryFile(dir=archive.parent) as manifest:
            manifest.writelines(packed.manifest(listing))
            _add(tar, packed.MANIFEST, manifest)
        for number, sample in enumerate(counted(listing.samples, "Packing", progress)):
            if not os.access(sample.path, os.R_OK):
                raise InputError(f"{sample.name}: the picture cannot be read. Replace or remove it.")
            with open(sample.path, "rb") as picture:
                _add(tar, packed.member_name(number, sample), picture)


def _add(tar: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)  # with no time and no owner
    member.size = content.seek(0, os.SEEK_END)
    content.seek(0)
    tar.addfile(member, content)
