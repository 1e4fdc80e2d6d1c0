"""The commands that talk to a service, at YOLOTUNE_URL and as the holder of YOLOTUNE_TOKEN."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from yolotune.cli.listing import print_json, print_table, printable
from yolotune.cli.run import AsJson, Words

if TYPE_CHECKING:
    from yolotune.client import Client
    from yolotune.domain.views import JobDetail

JobId = Annotated[str, typer.Argument(metavar="ID", help="The job's id.")]


def connect() -> "Client":
    from yolotune.client import Client

    return Client()


def submit(
    words: Words = None,
    priority: Annotated[int, typer.Option(min=-100, max=100, help="Among your own jobs, higher goes first.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Send a job to the service, with its local dataset and model. Prints the job's id.

    It takes the settings of `yolotune run`. data can also be a dataset's id or an s3:// address.
    """
    from yolotune.domain.request import job_from_words

    detail = connect().submit(job_from_words(words or []), priority=priority)
    typer.echo(f"Queued. Follow it with: yolotune watch {detail.id}", err=True)
    print(detail.model_dump_json() if as_json else detail.id)


def jobs(
    state: Literal["queued", "running", "paused", "succeeded", "failed", "cancelled"] | None = None,
    limit: Annotated[int, typer.Option(min=1, help="The most jobs to show.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List your jobs on the service, newest first."""
    found = list(islice(connect().jobs(state), limit))
    if as_json:
        print_json(found)
        return
    rows = (
        (
            *(job.id, job.name, job.owner, job.state, f"{job.created.astimezone():%Y-%m-%d %H:%M}"),
            *(None if job.best is None else f"{job.best:.3f}", f"{job.gpu_hours:.1f}"),
            (job.waiting or job.error or "")[:120],
        )
        for job in found
    )
    print_table(("Id", "Name", "Owner", "State", "Submitted", "Best", "GPU-hours", "Why"), rows)


def status(job_id: JobId, as_json: AsJson = False) -> None:
    """Show a job's state and progress, and why it waits if it does."""
    _show(connect().status(job_id), as_json)


def watch(job_id: JobId, as_json: AsJson = False) -> None:
    """Follow a job until it ends. Exits 1 unless it succeeds. Ctrl-C leaves it running."""
    result = connect().wait(job_id)
    if as_json:
        print(result.model_dump_json())
        return
    lines = [f"{result.verdict}: {result.summary}", *(f"Warning: {warning}" for warning in result.warnings)]
    print(printable("\n".join([*lines, f"Get the results with: yolotune download {job_id} --out DIR"])))


def logs(job_id: JobId, follow: Annotated[bool, typer.Option("--follow", "-f", help="Until it ends.")] = False) -> None:
    """Print a job's log."""
    for piece in connect().logs(job_id, follow):
        print(printable(piece), end="", flush=True)


def pause(job_id: JobId, as_json: AsJson = False) -> None:
    """Pause a job. Its trials stop at the end of their epoch."""
    _show(connect().pause(job_id), as_json)


def resume(job_id: JobId, as_json: AsJson = False) -> None:
    """Continue a paused or failed job."""
    _show(connect().resume(job_id), as_json)


def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job for good."""
    _show(connect().cancel(job_id), as_json)


def extend(
    job_id: JobId,
    budget: Annotated[str, typer.Argument(help="The new total, such as 40 or 12h.")],
    as_json: AsJson = False,
) -> None:
    """Give a finished job more budget."""
    _show(connect().extend(job_id, budget.removeprefix("budget=")), as_json)


def download(
    job_id: JobId,
    out: Annotated[Path | None, typer.Option(help="The folder. By default, runs/yolotune/ID.")] = None,
    inputs: Annotated[bool, typer.Option(help="Also fetch the dataset and model, if yolo train needs them.")] = True,
) -> None:
    """Fetch a job's settings, weights, trials and report."""
    from yolotune.display import result_view
    from yolotune.domain.result import Result

    folder = connect().download(job_id, out or Path("runs", "yolotune", job_id), inputs=inputs)
    if (result := folder / "result.json").exists():
        print(printable(result_view(Result.model_validate_json(result.read_bytes(), extra="ignore"), folder).plain))
    else:
        print(folder)


def uploads(as_json: AsJson = False) -> None:
    """List your datasets and models on the service."""
    from rich.filesize import decimal

    client = connect()
    found = [*(("dataset", row) for row in client.datasets()), *(("model", row) for row in client.models())]
    if as_json:
        print_json(row for _, row in found)
        return
    rows = ((row.id, kind, row.name, row.owner, decimal(row.size)) for kind, row in found)
    print_table(("Id", "Kind", "Name", "Owner", "Size"), rows)


def delete(
    some_id: Annotated[str, typer.Argument(metavar="ID")],
    owner: Annotated[str | None, typer.Option(help="For an administrator: whose dataset or model it is.")] = None,
) -> None:
    """Delete a job with its results, a dataset or a model from the service."""
    connect().delete(some_id, owner)


COMMANDS = (submit, jobs, status, watch, logs, pause, resume, cancel, extend, download, uploads, delete)


def _show(detail: "JobDetail", as_json: bool) -> None:
    from yolotune.display import status_line

    if as_json:
        print(detail.model_dump_json())
        return
    stopping = f", and about to {detail.wish}" if detail.is_active and detail.wish != "run" else ""
    name = f" ({detail.name})" if detail.name else ""
    status = detail.status
    if status and detail.state != "running":  # what its driver was last doing is over
        status = status.model_copy(update={"activity": "so far" if detail.state != "succeeded" else "in all"})
    lines = [
        f"Job {detail.id}{name}: {detail.state}{stopping}.",
        detail.waiting or detail.error,
        status and (status.progress or detail.state == "running") and status_line(status),
        detail.dashboard and f"Ray's dashboard: {detail.dashboard}",
    ]
    print(printable("\n".join(line for line in lines if isinstance(line, str))))
