"""`yolotune run`, `demo` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from yolotune.domain.job import Job

Words = Annotated[list[str] | None, typer.Argument(metavar="[JOB.yaml] [key=value ...]", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]

_DEMO = ("epochs=12", "imgsz=64", "budget=20", "confirm_seeds=4", "nbs=16", "close_mosaic=2", "name=demo")


def run(
    words: Words = None,
    out: Annotated[Path | None, typer.Option(help="The job's folder. By default, one in runs/yolotune.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and its hours, from one epoch.")] = False,
    extend: Annotated[bool, typer.Option("--extend", help="Give the job in --out a larger budget.")] = False,
    as_json: AsJson = False,
) -> None:
    """Tune here. The same command again continues the job.

    \b
    yolotune run data=cells/data.yaml model=yolo11n.pt epochs=100 budget=20 --out cells

    \b
    data     a dataset's YAML file, folder or archive
    model    Ultralytics weights or YAML, timm:resnet18, cnn:plain,
             torchvision:retinanet (or ssd, or fasterrcnn)
    epochs   of the full training that you would run, at imgsz pixels
    budget   full trainings, or wall time such as 8h
    recipe   asha-bo (the default), hyperband-bo, asha, hyperband, bo, tpe,
             random; or a published method: optimizer-random,
             compare-models, de-mfo-bo, genetic, factorial

    Also: options, objective, space, train, warm_start, limits, pareto, further_data, resources, confirm_seeds,
    group_by, seed and name. Dots reach inside, as in resources.gpus=0.5. Any other setting of the model's, such as
    batch=8, is held fixed in every trial.
    """
    from yolotune.domain.request import job_from_words

    job = job_from_words(words or [])
    if dry_run:
        _preview(job, as_json)
    else:
        _tune(job, out, extend, as_json)


def demo(
    words: Annotated[list[str] | None, typer.Argument(metavar="[key=value ...]", show_default=False)] = None,
    out: Annotated[Path, typer.Option(help="The job's folder.")] = Path("runs/yolotune/demo"),
    as_json: AsJson = False,
) -> None:
    """Tune a tiny detector on pictures of shapes, made on the spot. It needs no GPU and no network."""
    from yolotune.domain.request import job_from_words
    from yolotune.local.demo import demo_inputs

    data, model = demo_inputs(out.expanduser())
    _tune(job_from_words([f"data={data}", f"model={model}", *_DEMO, *(words or [])]), out, False, as_json)


def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of a run.")]) -> None:
    """Write report.html and trials.csv again, also for an unfinished job."""
    from yolotune.local.folder import read_history
    from yolotune.local.run import write_report
    from yolotune.report.files import REPORT

    write_report(read_history(folder), folder)
    print(folder / REPORT)


def _tune(job: "Job", out: Path | None, extend: bool, as_json: bool) -> None:
    from rich.console import Console

    from yolotune.display import Display, result_view
    from yolotune.local.folder import job_folder
    from yolotune.local.run import run_job

    out = job_folder(job, out, extend)
    try:
        with Display() as display:
            result = run_job(job, out, display.show, extend)
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command continues the job.", err=True)
        raise
    if as_json:
        print(result.model_dump_json())
    else:
        Console(highlight=False).print(result_view(result, out), soft_wrap=True)


def _preview(job: "Job", as_json: bool) -> None:
    from rich.console import Console

    from yolotune.display import Display, plan_view
    from yolotune.domain.duration import duration
    from yolotune.local.run import dry_run

    with Display() as display:
        status = dry_run(job, lambda status: display.show(status.model_copy(update={"progress": None})))
    progress = status.progress
    assert progress and status.placement and progress.seconds_left and progress.plan.training_seconds
    if as_json:
        print(status.model_dump_json(include={"placement": True, "progress": {"plan", "objective", "seconds_left"}}))
        return
    console = Console(highlight=False)
    console.print(plan_view(progress, status.placement))
    console.print(
        f"One full training takes about {duration(progress.plan.training_seconds)}, and the job about "
        f"{duration(progress.seconds_left)} ({progress.seconds_left / 3600:.2g} hours)."
    )
