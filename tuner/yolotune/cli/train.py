"""`yolotune train`."""

from pathlib import Path
from typing import Annotated

import typer

from yolotune.cli.run import Words


def train(
    words: Words = None,
    out: Annotated[Path, typer.Option(help="Where best.pt goes.")] = Path("runs/yolotune/train"),
) -> None:
    """Train once, with no search: this repeats the winner of a model that is not Ultralytics'.

    \b
    yolotune train best_hyperparameters.yaml seed=1 --out again
    """
    from yolotune.domain.request import job_from_words
    from yolotune.engine.repeat import train_once

    job = job_from_words(words or [])
    print(
        train_once(
            job,
            out.expanduser(),
            lambda epoch: typer.echo(f"Epoch {epoch.epoch}/{job.epochs}: {epoch.objective:.4f}", err=True),
        )
    )
