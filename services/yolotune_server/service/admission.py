"""What a job must satisfy to run on a shared cluster, beyond what it must satisfy anywhere."""

import re

from pydantic import JsonValue

from yolotune.domain.arguments import check_arguments
from yolotune.domain.errors import InputError
from yolotune.domain.families import check_installed, is_published, profile_of
from yolotune.domain.job import Job
from yolotune.domain.views import UPLOAD_ID
from yolotune.search.recipes import check_recipe
from yolotune_server.records.tables import JobRecord, Tables, UploadKind
from yolotune_server.service.webhooks import check_webhook
from yolotune_server.settings import ServerSettings

_MAX_NESTING = 8


def is_upload_id(text: str | None) -> bool:
    return bool(text and re.fullmatch(UPLOAD_ID, text))


def screened(job: Job, settings: ServerSettings) -> Job:
    """The job in its one spelling. Nothing in it names a file on our machines."""
    for field in ("train", "options"):
        if _nesting(getattr(job, field)) > _MAX_NESTING:
            raise InputError(f"{field}: its values are nested more than {_MAX_NESTING} deep. Give plain values.")
    job = check_arguments(job)
    _check_models(job)
    check_recipe(job)
    if job.webhook:
        check_webhook(job.webhook, settings.webhook_hosts)
    for field, data in job.datasets.items():
        if not (is_upload_id(data) or data.startswith("s3://")):
            raise InputError(
                f"{field}: {data!r:.100} is neither a dataset's id nor an s3:// address, and the service reads no "
                "paths. Upload it with POST /v1/datasets, as yolotune submit does."
            )
    if str(device := job.train.get("device")).lower() not in ("none", "cpu", "cuda", ""):
        raise InputError(
            f"train.device: {device!r:.40} means nothing on a cluster, where Ray assigns the GPUs. "
            "Remove it, and use resources.max_parallel to take fewer."
        )
    if job.resources.cpus is not None and job.resources.cpus < 0.01:
        raise InputError(f"resources.cpus: {job.resources.cpus:g} puts over 100 trials on a core. Use 0.01 or more.")
    return job


def _check_models(job: Job) -> None:
    """A warm start can only choose among these, and a recipe adds only published names."""
    if job.model and not (is_upload_id(job.model) or is_published(job.model)):
        raise InputError(
            f"model: {job.model!r:.100} is neither a name such as {profile_of(job.model).example} nor an uploaded "
            "model's id, and the service reads no paths. Upload it with POST /v1/models, as yolotune submit does."
        )
    for model in job.models:
        if model != job.model and not is_published(model):
            raise InputError(
                f"space.model: {model!r:.100} is neither a name such as {profile_of(model).example} nor the job's own "
                "model, and the service reads no paths. To search an uploaded model, give its id as model too."
            )
        check_installed("model" if model == job.model else "space.model", model)


def check_uploads(record: JobRecord, tables: Tables) -> None:
    needed: dict[str, tuple[UploadKind, str | None]] = {
        "data": ("dataset", record.dataset),
        "model": ("model", record.model),
        **{f"further_data.{name}": ("dataset", upload_id) for name, upload_id in record.further.items()},
    }
    for field, (kind, upload_id) in needed.items():
        upload = tables.upload(record.owner, upload_id)
        if upload_id and not (upload and upload.kind == kind):
            raise InputError(f"{field}: {record.owner} has no {kind} {upload_id}. Upload it with POST /v1/{kind}s.")


def _nesting(value: JsonValue) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_nesting, value.values() if isinstance(value, dict) else value), default=0)
