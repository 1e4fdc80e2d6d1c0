from tests.server.rows import job_record
from tests.simulated import opening, run
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob
from yolotune_server.service.outputs import Outputs
from yolotune_server.service.reports import Reports


def test_a_running_jobs_report_stands_for_a_while_and_a_stopped_ones_is_current(tmp_path):
    store, record, now = FolderStore(tmp_path), job_record("job"), [0.0]
    reports, journal = Reports(store, Outputs(store), lambda: now[0]), StoredJob(store, "job").journal()
    journal.append(opening(recipe="random", budget=8), 0)
    assert reports.body(record, is_running=True) is None
    events = []
    run(observe=events.append, recipe="random", budget=8)
    journal.append(events[:6], 1)
    first = reports.body(record, is_running=True)
    journal.append(events[6:9], 2)
    assert reports.body(record, is_running=True) is first
    now[0] += 121
    second = reports.body(record, is_running=True)
    journal.append(events[9:12], 3)
    third = reports.body(record, is_running=False)
    assert len({first, second, third}) == 3 and reports.body(record, is_running=False) is third
