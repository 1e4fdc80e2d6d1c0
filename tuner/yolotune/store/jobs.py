"""Where each part of a job lies in the store."""

import uuid
from dataclasses import dataclass
from typing import TypeVar

from yolotune.domain.launch import Control, Launch
from yolotune.domain.record import Record
from yolotune.domain.status import Status
from yolotune.store.journal import Journal
from yolotune.store.protocol import MissingObjectError, Store

R = TypeVar("R", bound=Record)

_NAMES: dict[type[Record], str] = {Launch: "launch.json", Control: "control.json", Status: "status.json"}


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

    def new_checkpoint_key(self, trial: int) -> str:
        """Unique, so that a worker presumed dead cannot overwrite its successor's."""
        return f"{self.checkpoints}/{trial}-{uuid.uuid4().hex[:12]}"

    def read(self, kind: type[R]) -> R | None:
        try:
            return kind.model_validate_json(self.store.read(f"{self.folder}/{_NAMES[kind]}"))
        except MissingObjectError:
            return None

    def write(self, record: Launch | Control | Status) -> None:
        self.store.write(f"{self.folder}/{_NAMES[type(record)]}", record.model_dump_json().encode())
