import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from yolotune.store.folder import FolderStore
from yolotune.store.protocol import StoreError
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Change, User


def count(tables):
    before = tables.users["ada"].deleted_gpu_seconds if tables.users else 0
    return Change(users={"ada": User(name="ada", deleted_gpu_seconds=before + 1)})


def test_racing_replicas_lose_no_change_and_a_snapshot_replaces_the_log(tmp_path):
    store = FolderStore(tmp_path)
    replicas = [Registry(store) for _ in range(3)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda replica: replica.change(count), replicas * 70))
    assert {replica.tables().users["ada"].deleted_gpu_seconds for replica in replicas} == {210}

    replicas[0].save_snapshot_if_due()
    replicas[1].change(count)
    store.delete("service/log/0000000001.json")
    assert Registry(store).tables().users["ada"].deleted_gpu_seconds == 211


def test_a_newer_format_is_refused(tmp_path):
    store = FolderStore(tmp_path)
    store.write("service/log/0000000001.json", json.dumps({"format": 2}).encode())
    with pytest.raises(StoreError, match="Upgrade yolotune"):
        Registry(store).tables()
