"""Progress of packing, uploads and downloads, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

Report = Callable[[str, int, int], None]
"""Called with the name of a step, how much of it is done, and of how much."""


@contextmanager
def progress_bars(quiet: bool) -> Iterator[Report]:
    """A bar for each step on a terminal, and a line for each tenth of it elsewhere."""
    console = Console(stderr=True, force_jupyter=False, quiet=quiet, highlight=False)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    bars = Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    tasks: dict[str, TaskID] = {}
    tenths: dict[str, int] = {}

    def report(step: str, done: int, total: int) -> None:
        if console.is_terminal:
            bars.start()
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            bars.update(tasks[step], completed=done, total=total)
        elif (tenth := 10 * done // max(total, 1)) > tenths.get(step, 0):
            tenths[step] = tenth
            console.print(f"{step}: {10 * tenth}%", markup=False, soft_wrap=True)

    try:
        yield report
    finally:
        if tasks:
            bars.stop()
