import pytest

from tests.server.rows import driver_status, job_record
from yolotune.domain.launch import Control
from yolotune_server.controller.watchdog import GRACE_SECONDS, LONG_STEP_SECONDS, SILENCE_SECONDS, Watchdog

WAITING = driver_status(activity="waiting for a worker")


def running(wish="run"):
    return job_record("job", attempt=1, has_driver=True, wish=wish)


@pytest.mark.parametrize(
    ("wish", "status", "limit"),
    [
        ("run", driver_status(activity="searching"), SILENCE_SECONDS),
        ("run", None, SILENCE_SECONDS),
        ("run", driver_status(attempt=0, state="stopped"), SILENCE_SECONDS),
        ("run", driver_status(activity="timing one epoch"), LONG_STEP_SECONDS),
        ("run", WAITING, LONG_STEP_SECONDS),
        ("pause", WAITING, SILENCE_SECONDS),
        ("cancel", driver_status(activity="searching"), GRACE_SECONDS),
        ("run", driver_status(state="succeeded"), GRACE_SECONDS),
    ],
)
def test_a_silent_driver_is_stopped(wish, status, limit):
    watchdog, record = Watchdog(iter([0, limit, limit + 1]).__next__), running(wish)
    control = Control(workers=1, stop=wish != "run")
    assert [watchdog.must_stop(record, status, control) for _ in range(3)] == [False, False, True]
    assert "said nothing" in watchdog.forget(record)


def test_a_driver_that_reports_or_has_no_share_is_left_alone():
    watchdog = Watchdog(iter(range(0, 10**7, 10**5)).__next__)
    for seconds in range(3):
        assert not watchdog.must_stop(running(), driver_status(1, seconds, activity="searching"), Control(workers=1))
    for _ in range(3):
        assert not watchdog.must_stop(running(), WAITING, Control(workers=0))
    assert not watchdog.must_stop(running(), WAITING, Control(workers=1))


def test_a_cancelled_driver_gains_no_time_by_reporting():
    watchdog, stop = Watchdog(iter([0, GRACE_SECONDS + 1]).__next__), Control(workers=0, stop=True)
    assert [watchdog.must_stop(running("cancel"), driver_status(1, n), stop) for n in range(2)] == [False, True]
