"""A job in the terminal: its plan, its progress, and what to do with the result.

Everything is built as `Text`, because names that users chose must not be read as markup.
"""

import shlex
import time
from pathlib import Path
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from yolotune.domain.duration import duration
from yolotune.domain.plan import Placement, Plan
from yolotune.domain.result import Result
from yolotune.domain.status import Progress, Status

_LINE_SECONDS = 20.0
_MOST_RUNNING = 12
_COLOURS = {"improved": "green", "inconclusive": "yellow", "unconfirmed": "yellow", "baseline_kept": "cyan"}


class Display:
    """Redraws in place on a terminal, and prints a line now and then to a log file or a notebook."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, force_jupyter=False, quiet=quiet, highlight=False)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        # Notebook kernels set FORCE_COLOR, which rich takes for a terminal.
        self._redraws = self._console.is_interactive and self._console.file.isatty()
        self._shown_plan: Plan | None = None
        self._printed: tuple[str, float] = ("", 0.0)

    def __enter__(self) -> Self:
        if self._redraws:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def show(self, status: Status) -> None:
        if status.progress and status.placement and status.progress.plan != self._shown_plan:
            self._shown_plan = status.progress.plan  # a larger budget brings a new one
            self._console.print(plan_view(status.progress, status.placement))
        if self._redraws:
            self._live.update(status_view(status), refresh=True)
            return
        doing, now = status.activity.rstrip("0123456789,/ "), time.monotonic()
        if status.state == "running" and (doing != self._printed[0] or now - self._printed[1] > _LINE_SECONDS):
            self._printed = (doing, now)
            self._console.print(Text(status_line(status)), soft_wrap=True)


def plan_view(progress: Progress, placement: Placement) -> RenderableType:
    plan, full = progress.plan, progress.full_epochs
    table = Table("Stage", "Trials", "Epochs", "Full trainings", box=None, padding=(0, 2))
    for column in table.columns[1:]:
        column.justify = "right"
    for row in plan.rows:
        trainings = row.epochs * row.epoch_cost / full
        table.add_row(row.label, f"{row.trials:,}", f"{row.start + 1} to {row.stop}", f"{trainings:.1f}")
    budget = plan.budget if isinstance(plan.budget, str) else f"{plan.budget:g} full trainings"
    heading = Text(f"Plan: maximise {progress.objective} within {budget}, on {placement}.", style="bold")
    return Group(heading, table, *(Text(f"Note: {note}", style="yellow") for note in progress.notes), Text())


def status_line(status: Status) -> str:
    activity = status.activity[:1].upper() + status.activity[1:]
    if (progress := status.progress) is None:
        return activity
    return f"{activity}: {_spent(progress)}. {_standing(progress)}"


def status_view(status: Status) -> RenderableType:
    if (progress := status.progress) is None:
        return Text(status_line(status))
    bar = Table.grid(padding=(0, 1))
    bar.add_row(ProgressBar(progress.planned_epochs, progress.spent_epochs, width=20), Text(_spent(progress)))
    running = Table(box=None, padding=(0, 2), show_header=False)
    for trial in progress.running[:_MOST_RUNNING]:
        best = "" if trial.best is None else f"{trial.best:.3f}"
        running.add_row(f"trial {trial.trial}", trial.stage, f"epoch {trial.epoch}/{trial.target}", best)
    counts = ", ".join(f"{count} {state.replace('_', ' ')}" for state, count in progress.trials.items())
    heading = Text.assemble((status.activity.capitalize(), "bold"), f"  trials: {counts}" if counts else "")
    return Group(heading, bar, Text(_standing(progress)), running)


def result_view(result: Result, out: Path) -> Text:
    text = Text.assemble((result.verdict, f"bold {_COLOURS[result.verdict]}"), f": {result.summary}\n")
    for warning in result.warnings:
        text.append(f"Warning: {warning}\n", style="yellow")
    spent, usage = result.spent, result.usage.within(out)
    return text.append(
        f"{result.trials} trials, {spent.full_trainings:.1f} full trainings in all, {duration(spent.seconds)}.\n\n"
        f"Train with these settings:  {usage.train}\n"
        f"Or use the trained model:   {usage.use}\n"
        f"Read the report:            {shlex.quote(str(out / 'report.html'))}"
    )


def _spent(progress: Progress) -> str:
    full = progress.full_epochs
    left = "" if progress.seconds_left is None else f", about {duration(progress.seconds_left)} left"
    return f"{progress.spent_epochs / full:.1f} of {progress.planned_epochs / full:.1f} trainings{left}"


def _standing(progress: Progress) -> str:
    if progress.best is None:
        if progress.baseline is None:
            return "No scores yet."
        return f"Baseline {progress.baseline:.3f}; no trial to compare with it yet."
    baseline = "still training" if progress.baseline is None else f"{progress.baseline:.3f}"
    return f"Best {progress.objective} so far {progress.best:.3f} (trial {progress.best_trial}); baseline {baseline}."
