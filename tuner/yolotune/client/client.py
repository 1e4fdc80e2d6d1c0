"""`yolotune.Client`."""

import os
import re
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from yolotune.client.admin import Admin
from yolotune.client.bars import progress_bars
from yolotune.client.connection import Connection, path_of
from yolotune.client.transfers import fetch_results, send_dataset, send_model
from yolotune.display import Display
from yolotune.domain.errors import InputError, JobError, about_further
from yolotune.domain.families import ULTRALYTICS, profile_of
from yolotune.domain.job import Job
from yolotune.domain.record import Config
from yolotune.domain.request import job_from_keywords
from yolotune.domain.result import Result
from yolotune.domain.status import Status
from yolotune.domain.views import (
    LOG_CURSOR,
    UPLOAD_ID,
    ClusterView,
    DatasetView,
    JobDetail,
    JobState,
    JobSummary,
    Page,
    UploadView,
    UserView,
)
from yolotune.report.trials import trials_frame

if TYPE_CHECKING:
    import pandas

_POLL_SECONDS = 1.0
Place = str | os.PathLike[str]


class Client:
    """A refused request raises `InputError`; a failed job, or a service that stays away, raises `JobError`."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, quiet: bool = False, patience: float = 120
    ) -> None:
        """By default YOLOTUNE_URL and YOLOTUNE_TOKEN. Each call outlasts an outage of `patience` seconds."""
        self._connection, self._quiet = Connection(url, token, patience), quiet
        self.admin = Admin(self._connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()

    def submit(self, job: Job | None = None, /, *, priority: int = 0, **settings: Any) -> JobDetail:
        """Takes the keywords of `yolotune.tune`. A local dataset or model is uploaded, unless the service has it."""
        from yolotune.search.recipes import check_recipe

        job = job_from_keywords((job.model_dump() if job else {}) | settings)
        check_recipe(job)  # before a long upload
        model = job.model if profile_of(job.model) is ULTRALYTICS else None  # only these are files
        if model and (Path(model).expanduser().is_file() or Path(model).name != model):
            job = job.with_models({model: self.upload_model(model).id})
        data, further = self._dataset_id(job.data), {}
        for name, source in job.further_data.items():
            with about_further(name):
                further[name] = self._dataset_id(source)
        job = job.model_copy(update={"data": data, "further_data": further})
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        return self._job("POST", json=job.model_dump(mode="json"), params={"priority": priority}, headers=headers)

    def jobs(self, state: JobState | None = None) -> Iterator[JobSummary]:
        """Newest first."""
        return self._connection.pages(path_of("jobs"), Page[JobSummary], state=state)

    def status(self, job_id: str) -> JobDetail:
        return self._job("GET", job_id)

    def watch(self, job_id: str) -> Iterator[JobDetail]:
        """The job each time that it changes, until it is no longer queued or running."""
        last = None
        while last is None or last.is_active:
            if last:
                time.sleep(_POLL_SECONDS)
            if (detail := self.status(job_id)) != last:
                yield (last := detail)

    def wait(self, job_id: str) -> Result:
        """Shows the job's progress until it ends."""
        with Display(self._quiet) as display:
            for detail in self.watch(job_id):
                display.show(shown_status(detail))
        if detail.state == "failed":
            raise JobError(detail.error)
        if detail.state != "succeeded":
            raise JobError(f"Job {job_id} is {detail.state}.")
        return self.result(job_id)

    def result(self, job_id: str) -> Result:
        answer = self._connection.call("GET", path_of("jobs", job_id, "result"))
        return Result.model_validate_json(answer.content, extra="ignore")

    def trials(self, job_id: str) -> list[Config]:
        """The rows of `trials.csv`, so far."""
        return list(self._connection.pages(path_of("jobs", job_id, "trials"), Page[Config], limit=1000))

    def dataframe(self, job_id: str) -> "pandas.DataFrame":
        """The same rows, indexed by trial."""
        return trials_frame(self.trials(job_id))

    def logs(self, job_id: str, follow: bool = False) -> Iterator[str]:
        """Pieces of text. With `follow`, they go on until the job is no longer queued or running."""
        after = ""
        while True:
            goes_on = follow and self.status(job_id).is_active
            answer = self._connection.call("GET", path_of("jobs", job_id, "logs"), params={"after": after})
            after = answer.headers.get(LOG_CURSOR, after)
            if answer.text:
                yield answer.text
            if not goes_on:
                return
            time.sleep(2 * _POLL_SECONDS)

    def pause(self, job_id: str) -> JobDetail:
        return self._job("POST", job_id, "pause")

    def resume(self, job_id: str) -> JobDetail:
        return self._job("POST", job_id, "resume")

    def cancel(self, job_id: str) -> JobDetail:
        return self._job("POST", job_id, "cancel")

    def extend(self, job_id: str, budget: float | str) -> JobDetail:
        """`budget` is the new total."""
        return self._job("POST", job_id, "extend", json={"budget": budget})

    def download(self, job_id: str, out: Place, *, inputs: bool = True) -> Path:
        """The result files. With `inputs`, also whatever this machine lacks to repeat the winner."""
        folder = Path(out).expanduser()
        with progress_bars(self._quiet) as report:
            fetch_results(self._connection, self.status(job_id), folder, inputs, report)
        return folder

    def delete(self, some_id: str, owner: str | None = None) -> None:
        """A job with its files, a dataset or a model. An administrator names the `owner` of another's upload."""
        if not re.fullmatch(UPLOAD_ID, some_id):
            kind = "jobs"
        elif any(model.id == some_id for model in self.models()):
            kind = "models"
        else:
            kind = "datasets"
        self._connection.call("DELETE", path_of(kind, some_id), params={"owner": owner} if owner else None)

    def upload_dataset(self, data: Place) -> DatasetView:
        if not os.fspath(data):
            raise InputError("data: it is empty. Give a dataset's folder, YAML file or archive.")
        with progress_bars(self._quiet) as report:
            return send_dataset(self._connection, os.fspath(data), report)

    def upload_model(self, model: Place) -> UploadView:
        with progress_bars(self._quiet) as report:
            return send_model(self._connection, Path(model).expanduser(), report)

    def datasets(self) -> Iterator[UploadView]:
        return self._connection.pages(path_of("datasets"), Page[UploadView])

    def models(self) -> Iterator[UploadView]:
        return self._connection.pages(path_of("models"), Page[UploadView])

    def me(self) -> UserView:
        """Your rights, quotas and usage."""
        return UserView.model_validate_json(self._connection.call("GET", path_of("me")).content, extra="ignore")

    def cluster(self) -> ClusterView:
        return ClusterView.model_validate_json(self._connection.call("GET", path_of("cluster")).content)

    def _dataset_id(self, data: str) -> str:
        return data if data.startswith("s3://") or re.fullmatch(UPLOAD_ID, data) else self.upload_dataset(data).id

    def _job(self, method: str, *parts: str, **options: Any) -> JobDetail:
        answer = self._connection.call(method, path_of("jobs", *parts), **options)
        detail = JobDetail.model_validate_json(answer.content, extra="ignore")
        return detail.model_copy(update={"dashboard": detail.dashboard and self._connection.url + detail.dashboard})


def shown_status(detail: JobDetail) -> Status:
    """The driver's status, unless the service knows better: a driver may be gone, or yet to start."""
    status = detail.status or Status()
    if detail.state == "queued":
        return status.model_copy(update={"state": "running", "activity": f"queued. {str(detail.waiting).rstrip('.')}"})
    return status
