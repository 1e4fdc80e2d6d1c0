import pytest

from tests.server.rows import NOW, driver_status, job_record
from yolotune_server.controller.attempts import MAX_CRASHES, after_attempt


@pytest.mark.parametrize(
    ("wish", "word", "state"),
    [
        ("run", "succeeded", "succeeded"),
        ("cancel", "succeeded", "succeeded"),
        ("run", "failed", "failed"),
        ("cancel", "failed", "cancelled"),
        ("pause", "stopped", "paused"),
        ("run", "stopped", "queued"),
        ("run", "running", "queued"),
        ("pause", "running", "paused"),
    ],
)
def test_the_state_after_a_driver_ends(wish, word, state):
    record = job_record("a", wish=wish, attempt=1, has_driver=True)
    assert after_attempt(record, driver_status(state=word), "", NOW).state == state


def test_an_earlier_drivers_last_word_does_not_count():
    record = job_record("a", attempt=2, has_driver=True)
    assert after_attempt(record, driver_status(attempt=1, state="succeeded"), "", NOW).state == "queued"


def test_only_crashes_without_progress_fail_a_job():
    record = job_record("a", attempt=1)
    for crash in range(1, 2 * MAX_CRASHES):
        record = after_attempt(record, driver_status(worker_seconds=crash), "killed", NOW)
    assert record.state == "queued"
    for _ in range(MAX_CRASHES):
        record = after_attempt(record, None, "No module named yolotune", NOW)
    assert record.state == "failed" and "No module named yolotune" in record.error


def test_work_is_charged_once():
    record = job_record("a", attempt=1)
    for seconds in (100, 100, 300):
        record = after_attempt(record, driver_status(worker_seconds=seconds, gpus=0.5, state="stopped"), "", NOW)
    assert record.gpu_seconds == 150
