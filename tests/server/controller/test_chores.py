import threading
from io import BytesIO
from types import SimpleNamespace

import pytest

from tests.server.rows import job_record
from yolotune.domain.job import Job
from yolotune.store.protocol import Entry, StoreError
from yolotune_server.controller.chores import Chores
from yolotune_server.controller.lease import Lease
from yolotune_server.records.tables import Change


@pytest.fixture
def do_chores(api, monkeypatch):
    """Does what is due by the given tables, and returns the job as it then is."""
    monkeypatch.setattr("yolotune_server.controller.chores._RETRY_SECONDS", 0)
    lease = Lease(api.service.registry, api.service.board)
    lease.hold()

    def do(tables):
        before = set(threading.enumerate())
        Chores(api.service, lease).start_due(tables)
        for thread in set(threading.enumerate()) - before:
            thread.join()
        return api.service.registry.tables().jobs["job"]

    return do


def unavailable(*_):
    raise StoreError("It is restarting.")


def test_a_cancelled_job_ends_once(api, do_chores):
    tables = api.service.registry.change(lambda _: Change.of_job(job_record("job", wish="cancel")))
    closed = do_chores(tables)
    assert closed.outcome == "cancelled" and do_chores(tables) == closed


def test_a_copy_outlasts_our_store_but_fails_with_the_users_bucket(api, do_chores, monkeypatch):
    bucket = SimpleNamespace(
        exists=lambda key: True, versions=lambda key: [(Entry(key, 3), "tag")], open=lambda key: BytesIO(b"zip")
    )
    monkeypatch.setattr("yolotune_server.service.sources.S3Store", lambda *_: bucket)
    monkeypatch.setattr(api.service.uploads, "keep", unavailable)
    record = job_record("job", dataset=None)
    tables = api.service.registry.change(lambda _: Change.of_job(record, job=Job(data="s3://lab/open/cells.zip")))
    assert do_chores(tables).state == "queued"
    bucket.open = unavailable
    assert "could not be copied" in do_chores(tables).error
