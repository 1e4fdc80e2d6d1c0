import json

import pytest

from tests.simulated import opening, run
from yolotune.domain.errors import InputError
from yolotune.domain.events import JobSucceeded
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob
from yolotune.store.journal import SupersededError


@pytest.fixture
def stored(tmp_path):
    return StoredJob(FolderStore(tmp_path), "job")


def test_reading_the_journal_gives_back_the_history(stored):
    journal = stored.journal()
    journal.append(opening(recipe="asha"), 0)
    history = run(recipe="asha", observe=lambda event: journal.append([event], 12.5))
    read = stored.journal().read()
    assert (read.trials, read.winner, read.committed) == (history.trials, history.winner, history.committed)
    assert read.seconds == 12.5


def test_a_driver_presumed_dead_cannot_write_even_the_same_events(stored):
    old, new = stored.journal(), stored.journal()
    old.append(opening(), 0)
    new.read()
    new.append([JobSucceeded()], 1)
    with pytest.raises(SupersededError):
        old.check_not_superseded()
    with pytest.raises(SupersededError):
        old.append([JobSucceeded()], 1)
    assert len(list(stored.journal().batches())) == 2


def test_a_newer_format_is_refused(stored):
    stored.store.write("jobs/job/journal/00000001.json", json.dumps({"format": 2}).encode())
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        stored.journal().read()
