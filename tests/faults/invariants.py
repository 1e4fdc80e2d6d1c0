"""What must hold after any faults."""

import time

import pytest

from tests.s3 import BUCKET
from yolotune.domain.events import JobSucceeded
from yolotune.report.verdict import best_repeat


def check_it_ended_once(job):
    events = [event for batch in job.stored.journal().batches() for event in batch.events]
    assert [event for event in events if isinstance(event, JobSucceeded)] == events[-1:], job
    assert [each.id for each in job.lab.client.jobs()].count(job.id) == 1, job
    assert job.lab.client.status(job.id).state == job.status().state == "succeeded", job
    assert not job.failures or job.round.may_fail, (job, job.failures)
    assert all("is full" in cause or "No space left" in cause for cause in job.failures), (job, job.failures)


def check_results(job):
    """A scripted trial's scores follow from its rate, so one that is lost, repeated or misplaced shows."""
    assert list(job.stored.journal().batches())[: len(job.seen_batches)] == job.seen_batches, job
    history = job.history()
    for trial in history.trials.values():
        rate, numbers = trial.config["lr0"], range(1, trial.epochs + 1)
        assert [epoch.epoch for epoch in trial.curve] == list(numbers), (job, trial)
        assert [epoch.objective for epoch in trial.curve] == pytest.approx(
            [rate * n / history.job.epochs for n in numbers]
        )
        assert trial.state in ("completed", "cut") and trial.epochs == trial.target, (job, trial)
        assert not trial.is_repeat or trial.evaluation.objective == rate, (job, trial)
    spent = job.lab.client.result(job.id).spent.epochs
    assert spent == sum(trial.epochs for trial in history.trials.values()) <= history.plan.epochs, job
    weights = job.lab.store.read(f"{job.stored.artifacts}/weights/best.pt")
    assert float(weights) == best_repeat(history, "tuned").config["lr0"], job


def check_no_orphans(job):
    history, lab = job.history(), job.lab
    kept = {best_repeat(history, side).key for side in ("baseline", "tuned")}
    assert {entry.key for entry in lab.store.list(job.stored.checkpoints)} == kept, job
    uploads = lab.s3.list_multipart_uploads(Bucket=BUCKET).get("Uploads", [])
    assert not [upload["Key"] for upload in uploads if job.id in upload["Key"]], job


def check_nothing_is_held(lab, jobs):
    """Ray's processes take up to a minute or two to find that their head is gone."""

    def held():
        processes = [process for job in jobs for process in job.drivers() + job.workers()]
        processes += [process for name in ("Mailbox", "Segment", "_Inner") for process in lab.processes(f"ray::{name}")]
        return processes + lab.reservations() + list(lab.disk.glob("yolotune-*"))

    deadline = time.monotonic() + 180
    while left := held():
        assert time.monotonic() < deadline, (jobs, left)
        time.sleep(1)
