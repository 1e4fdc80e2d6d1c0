"""Records for tests that need no upload to have happened."""

from datetime import UTC, datetime, timedelta

from yolotune.domain.job import Job
from yolotune.domain.plan import Placement, Plan
from yolotune.domain.status import Progress, Status
from yolotune_server.records.tables import Change, JobRecord, Upload, upload_row

DATASET = "d" * 64
NOW = datetime(2027, 1, 1, tzinfo=UTC)


def job_record(job_id, owner="ada", minute=0, job=None, **fields):
    job = Job(data=DATASET, **job or {})
    return JobRecord(
        **{"id": job_id, "owner": owner, "created": NOW + timedelta(minutes=minute), "dataset": DATASET} | fields,
        job=job,
    )


def driver_status(attempt=1, worker_seconds=0.0, gpus=1.0, **fields):
    progress = Progress(
        plan=Plan(budget=20, epochs=2000, confirm_seeds=3, rows=[]),
        objective="mAP50-95",
        full_epochs=100,
        spent_epochs=0,
        planned_epochs=2000,
        seconds=0,
        seconds_left=None,
        worker_seconds=worker_seconds,
        trials={},
        running=[],
        notes=[],
        best=None,
        best_trial=None,
        baseline=None,
    )
    return Status(attempt=attempt, placement=Placement(gpus=gpus, cpus=1, workers=1), progress=progress, **fields)


def give_dataset(service, owner):
    key = f"datasets/{DATASET}/{owner}/archive"
    service.store.write(key, b"archive")
    service.store.write(key.replace("archive", "check.json"), b'{"format": "yolo", "imgsz": 640}')
    upload = Upload(kind="dataset", id=DATASET, owner=owner, name=None, key=key, size=7, created=NOW)
    service.registry.change(lambda _: Change(uploads={upload_row(owner, DATASET): upload}))


def set_job(service, job_id, **fields):
    service.registry.change(lambda tables: Change.of_job(tables.jobs[job_id], **fields))
