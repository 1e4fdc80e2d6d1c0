from unittest.mock import Mock

from tests.server.rows import job_record
from tests.simulated import opening, run
from yolotune.report.trials import trial_rows
from yolotune.store.jobs import StoredJob
from yolotune_server.records.tables import Change


def test_pages_of_trials_follow_a_growing_journal(api, monkeypatch):
    events = opening(recipe="random", budget=20)
    run(observe=events.append, recipe="random", budget=20)
    stored = StoredJob(api.service.store, "job")
    api.service.registry.change(lambda _: Change.of_job(job_record("job")))
    assert api.ada.get("/v1/jobs/job/trials").json() == {"items": [], "next": None}
    built = []
    monkeypatch.setattr(
        "yolotune_server.service.outputs.trial_rows", lambda h: built.append(len(h.trials)) or trial_rows(h)
    )
    journal = stored.journal()
    for part in (events[:20], events[20:]):
        for event in part:
            journal.append([event], 0.0)
        rows, after = [], ""
        while after is not None:
            page = api.ada.get("/v1/jobs/job/trials", params={"limit": 3, "after": after}).json()
            rows, after = rows + page["items"], page["next"]
        assert rows == trial_rows(stored.journal().read())
    assert len(events) > 60 and len(rows) > 10 and max(built) == 3


def test_a_status_costs_two_reads_and_a_list_one(api, monkeypatch):
    api.service.registry.change(lambda _: Change.of_job(job_record("job", attempt=1, has_driver=True)))
    store, ways = api.service.store, ("open", "exists", "list")  # `read` opens
    for name in ways:
        monkeypatch.setattr(store, name, Mock(wraps=getattr(store, name)))
    for path, so_far in (("/v1/jobs/job", 2), ("/v1/jobs", 3)):
        assert api.ada.get(path).is_success and sum(getattr(store, name).call_count for name in ways) == so_far
