"""Where each part of a job lies in the store."""

import uuid
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from yolotune.domain.errors import JobError
from yolotune.domain.launch import Control, Launch
from yolotune.domain.record import Record
from yolotune.domain.status import Status
from yolotune.store.journal import Journal
from yolotune.store.protocol import MissingObjectError, Store

R = TypeVar("R", bound=Record)

_NAMES: dict[type[Record], str] = {Launch: "launch.json", Control: "control.json", Status: "status.json"}
_CHECKSUM = ".crc32-"


class DamagedCheckpointError(JobError):
    """The store has lost a checkpoint, or holds other bytes than it was given."""


@dataclass(frozen=True)
class StoredJob:
    store: Store
    id: str

    @property
    def folder(self) -> str:
        return f"jobs/{self.id}"

    @property
    def checkpoints(self) -> str:
        return f"{self.folder}/checkpoints"

    @property
    def artifacts(self) -> str:
        """The result files, under the names that users see."""
        return f"{self.folder}/artifacts"

    @property
    def logs(self) -> str:
        """Pieces of text that, in the order of their keys, make up the job's log."""
        return f"{self.folder}/logs"

    def journal(self) -> Journal:
        return Journal(self.store, f"{self.folder}/journal")

    def inspection_key(self, trial: int, name: str = "inspection.json") -> str:
        """The close look at a repeat's weights, or a file that came of it."""
        return f"{self.folder}/inspections/{trial}/{name}"

    def save_checkpoint(self, trial: int, path: Path) -> str:
        """Returns its key: unique, so that a worker presumed dead overwrites nothing, and ending in a checksum."""
        key = f"{self.checkpoints}/{trial}-{uuid.uuid4().hex[:12]}{_CHECKSUM}{_checksum(path)}"
        self.store.upload(key, path)
        return key

    def load_checkpoint(self, key: str, path: Path) -> None:
        """Those that version 0.1 stored have no checksum to compare."""
        try:
            self.store.download(key, path)
        except MissingObjectError:
            raise DamagedCheckpointError(f"The checkpoint {key} is missing from the store.") from None
        if (expected := key.rpartition("/")[2].partition(_CHECKSUM)[2]) and _checksum(path) != expected:
            raise DamagedCheckpointError(f"The checkpoint {key} has been damaged in the store.")

    def read(self, kind: type[R]) -> R | None:
        try:
            return kind.model_validate_json(self.store.read(f"{self.folder}/{_NAMES[kind]}"))
        except MissingObjectError:
            return None

    def write(self, record: Launch | Control | Status) -> None:
        self.store.write(f"{self.folder}/{_NAMES[type(record)]}", record.model_dump_json().encode())


def _checksum(path: Path) -> str:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            crc = zlib.crc32(chunk, crc)
    return f"{crc:08x}"
