"""Opens the store that an address names."""

from pathlib import Path

from yolotune.store.folder import FolderStore
from yolotune.store.protocol import Store


def open_store(address: str) -> Store:
    return FolderStore(Path(address).expanduser())
