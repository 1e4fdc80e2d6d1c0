"""What the controller sees, left in the store for every replica to show. It is also the controller's heartbeat."""

from datetime import datetime

from pydantic import BaseModel

from yolotune.store.protocol import MissingObjectError, Store

_KEY = "service/bulletin.json"


class Standing(BaseModel, frozen=True):
    waiting: str | None = None
    workers: int = 0
    gpus: float = 0.0
    cpus: float = 0.0
    best: float | None = None
    gpu_seconds: float = 0.0


class Bulletin(BaseModel, frozen=True):
    """Rewritten every few seconds, and nothing is lost with it, so any version reads what it knows of it."""

    written: datetime | None = None
    error: str | None = None
    nodes: int = 0
    gpus: float = 0.0
    cpus: float = 0.0
    jobs: dict[str, Standing] = {}


class Board:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.latest = Bulletin()
        """As of the last `fetch` or `post`."""

    def fetch(self) -> Bulletin:
        try:
            self.latest = Bulletin.model_validate_json(self._store.read(_KEY))
        except MissingObjectError:
            self.latest = Bulletin()
        return self.latest

    def post(self, bulletin: Bulletin) -> None:
        self._store.write(_KEY, bulletin.model_dump_json().encode())
        self.latest = bulletin
