import weakref

import pytest

from tests.simulated import opening, run
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob
from yolotune.store.protocol import StoreError
from yolotune_server.service.histories import Histories


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Twelve jobs of 540 epochs each."""
    store, events = FolderStore(tmp_path_factory.mktemp("store")), opening(recipe="random")
    run(observe=events.append, recipe="random")
    for number in range(12):
        journal = StoredJob(store, f"job{number}").journal()
        for part in (events[:30], events[30:]):
            journal.append(part, 0.0)
    return store


def look_at_all(histories):
    seen = []
    for number in range(12):
        with histories.latest(f"job{number}") as history:
            seen.append(weakref.ref(history))
    return seen


@pytest.mark.parametrize(("epochs_kept", "jobs_kept"), [(100, 1), (2200, 3), (80_000, 12)])
def test_as_many_histories_are_kept_as_their_epochs_allow(store, epochs_kept, jobs_kept):
    histories = Histories(store, epochs_kept)
    assert [history() is not None for history in look_at_all(histories)] == [n >= 12 - jobs_kept for n in range(12)]


def test_a_read_that_fails_half_way_is_continued(store, monkeypatch):
    histories, read = Histories(store), store.read

    def fail_on_the_second(key):
        if key.endswith("2.json"):
            raise StoreError("It is away.")
        return read(key)

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(store, "read", fail_on_the_second)
        histories.latest("job0").__enter__()
    with histories.latest("job0") as history:
        assert history.trials == StoredJob(store, "job0").journal().read().trials
