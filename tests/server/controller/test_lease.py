from datetime import timedelta

from tests.server.rows import NOW
from yolotune.store.folder import FolderStore
from yolotune_server.controller.lease import LEASE_SECONDS, Lease
from yolotune_server.records.bulletin import Board, Bulletin
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Change


def test_one_replica_leads_until_it_falls_silent_or_steps_down(tmp_path):
    store, now = FolderStore(tmp_path), 0
    first, second = (Lease(Registry(store), Board(store), lambda: now) for _ in range(2))
    for beat in range(3):
        assert first.hold() is not None and second.hold() is None
        Board(store).post(Bulletin(written=NOW + timedelta(seconds=beat)))
        now += LEASE_SECONDS + 1
    assert second.hold() is None

    now += LEASE_SECONDS + 1
    assert second.hold() is not None
    assert not first.change(lambda _: Change(trash={"jobs": NOW})).trash
    assert first.hold() is None

    second.release()
    assert first.hold() is not None
