"""Sends datasets and models to the service, and brings a job's files back."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
from rich.filesize import decimal

from yolotune.client.bars import Report
from yolotune.client.connection import AbsentError, Connection, path_of
from yolotune.domain.errors import InputError
from yolotune.domain.views import UPLOAD_ID, Artifact, DatasetView, JobDetail, Page, UploadView
from yolotune.settings import Settings

_CHUNK = 2**20
_MARK = ".yolotune-job"
_SETTINGS = "best_hyperparameters.yaml"


def send_dataset(connection: Connection, source: str, report: Report) -> DatasetView:
    given = Path(source).expanduser()
    name = given.resolve().parent.name if given.stem.lower() in ("data", "dataset") else given.resolve().name
    with _packed(source, report) as (archive, dataset_id):
        answer = _send(connection, "datasets", dataset_id, archive, name[:200], report)
    origin = _origin_of(dataset_id)
    origin.parent.mkdir(exist_ok=True)
    origin.write_text(str(given.resolve()) if given.exists() else source, "utf-8")
    return DatasetView.model_validate_json(answer.content)


def send_model(connection: Connection, path: Path, report: Report) -> UploadView:
    if not path.is_file() or path.suffix.lower() not in (".pt", ".yaml", ".yml"):
        raise InputError(f"model: {path} is not a .pt or .yaml file. Check the path.")
    # The name is kept as far as it can be, because Ultralytics reads a YAML's scale from it.
    name = re.sub(r"^\W|[^\w.-]", "_", path.stem[:100], flags=re.ASCII) + path.suffix.lower()
    answer = _send(connection, "models", _digest(path, f"{name}\n"), path, name, report)
    return UploadView.model_validate_json(answer.content)


def fetch_results(connection: Connection, detail: JobDetail, out: Path, with_inputs: bool, report: Report) -> None:
    names = [artifact.name for artifact in connection.pages(path_of("jobs", detail.id, "artifacts"), Page[Artifact])]
    if not names:
        raise InputError(f"Job {detail.id} has no files yet; its state is {detail.state}.")
    _claim(out, detail.id, names)
    for name in names:
        _fetch(connection, path_of("jobs", detail.id, "artifacts", *name.split("/")), out / name, report)
    if with_inputs and _SETTINGS in names:
        _make_repeatable(connection, detail, out.resolve(), report)


def _claim(out: Path, job_id: str, names: list[str]) -> None:
    mark = out / _MARK
    taken = [name for name in names if (out / name).exists()]
    if taken and not (mark.is_file() and mark.read_text() == job_id):
        raise InputError(f"--out: {out} already holds {taken[0]}, which is not this job's. Use another folder.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        mark.write_text(job_id)
    except OSError as error:
        raise InputError(f"--out: {out} cannot be written to ({error.strerror}). Use another folder.") from None


def _make_repeatable(connection: Connection, detail: JobDetail, out: Path, report: Report) -> None:
    """The settings name the model and the dataset by their ids, which mean nothing to `yolo train`."""
    from yolotune.local.run import point_settings_at_data

    job, model = detail.job, detail.job.model
    try:
        if model and re.fullmatch(UPLOAD_ID, model):
            asked = connection.call("GET", path_of("models", model), params={"owner": detail.owner})
            path = out / "model" / model[:12] / Path(str(UploadView.model_validate_json(asked.content).name)).name
            _fetch(connection, path_of("jobs", detail.id, "inputs", "model"), path, report)
            job = job.with_models({model: str(path)})
            _rename_model(out / _SETTINGS, model, str(path))
        with _scratch() as scratch:
            if not (data := _unchanged_origin(str(detail.dataset), report)):
                data = str(scratch / "dataset")
                _fetch(connection, path_of("jobs", detail.id, "inputs", "dataset"), Path(data), report)
            point_settings_at_data(job.model_copy(update={"data": data}), out)
    except AbsentError:
        raise InputError(
            f"The results are in {out}, but the job's dataset or model has been deleted from the service. "
            f"Set data: and model: in {_SETTINGS} to your own copies, and use --no-inputs next time."
        ) from None


def _rename_model(file: Path, upload_id: str, path: str) -> None:
    """Where models were searched, the winner may be another, which keeps its name."""
    import yaml

    from yolotune.report.files import settings_yaml

    settings = yaml.safe_load(file.read_bytes())
    if settings["model"] == upload_id:
        file.write_bytes(settings_yaml(settings | {"model": path}))


def _unchanged_origin(dataset_id: str, report: Report) -> str | None:
    """Where this machine sent the dataset from, if the same data is still there."""
    with suppress(OSError, InputError):
        source = _origin_of(dataset_id).read_text("utf-8")
        with _packed(source, report) as (_, found):
            return source if found == dataset_id else None
    return None


def _origin_of(dataset_id: str) -> Path:
    return Settings().cache / "sent" / Path(dataset_id).name


@contextmanager
def _scratch() -> Iterator[Path]:
    cache = Settings().cache
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        yield Path(folder)


@contextmanager
def _packed(source: str, report: Report) -> Iterator[tuple[Path, str]]:
    from yolotune.data.archive import pack

    with _scratch() as scratch:
        pack(source, scratch / "archive", cache=Settings().cache, progress=report)
        yield scratch / "archive", _digest(scratch / "archive")


def _digest(path: Path, prefix: str = "") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(prefix.encode())).hexdigest()


def _send(connection: Connection, kind: str, upload_id: str, path: Path, name: str, report: Report) -> httpx.Response:
    size = path.stat().st_size

    def chunks() -> Iterator[bytes]:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                yield chunk
                report(f"Uploading {name} ({decimal(size)})", file.tell(), size)

    def attempt() -> httpx.Response:
        with suppress(AbsentError):
            return connection.send("GET", path_of(kind, upload_id))
        headers = {"Content-Length": str(size), "Content-Type": "application/octet-stream"}
        timeout = httpx.Timeout(120, read=None)  # the answer comes once a dataset has been checked
        params = {"name": name}
        return connection.send("POST", path_of(kind), content=chunks(), params=params, headers=headers, timeout=timeout)

    return connection.patiently(attempt)


def _fetch(connection: Connection, source: str, path: Path, report: Report) -> None:
    def attempt() -> None:
        with closing(connection.send("GET", source, stream=True)) as answer, partial.open("wb") as file:
            size = int(answer.headers.get("content-length", 0))
            for chunk in answer.iter_bytes(_CHUNK):
                file.write(chunk)
                report(f"Downloading {path.name} ({decimal(size)})", min(file.tell(), size), size)

    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        connection.patiently(attempt)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
