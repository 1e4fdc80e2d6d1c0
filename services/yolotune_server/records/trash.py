"""Removes folders that no record points to. They are listed first, so that a crash half-way leaves no orphans."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from yolotune.store.protocol import Store
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Change

ABANDONED = timedelta(days=1)
"""After this, what was stored but never recorded belongs to a replica that died."""


def delete_folder(store: Store, folder: str) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(store.delete, [entry.key for entry in store.list(folder)]))
    store.sweep(folder)


def empty_trash(store: Store, registry: Registry, folder: str) -> None:
    delete_folder(store, folder)
    registry.change(lambda tables: Change(trash={folder: None}) if folder in tables.trash else None)
