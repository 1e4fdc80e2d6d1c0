"""`yolotune check`: what is in a dataset and what is wrong with it."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from yolotune.data.check import Check

_MOST_CLASSES = 30


def check(
    data: Annotated[str, typer.Argument(help="A dataset's YAML file, folder, or zip or tar archive.")],
    task: Annotated[
        Literal["detect", "segment", "pose", "obb", "classify"] | None,
        typer.Option(help="The model's task. By default, the labels' own."),
    ] = None,
    imgsz: Annotated[int, typer.Option(min=32, help="The training size, at which objects are measured.")] = 640,
    group_by: Annotated[
        str | None, typer.Option(help="A regular expression on picture paths. Equal matches belong in one split.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides the splits that are made.")] = 0,
    sheet: Annotated[Path | None, typer.Option(help="Where to save the contact sheet, a .jpg or .png file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show what is in a dataset and what is wrong with it. Exits 2 if there is an error."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    from yolotune.data.check import check as check_dataset
    from yolotune.settings import Settings

    cache = Settings().cache
    if not (sheet or as_json):
        sheet = cache / "sheets" / f"{hashlib.sha256(os.fsencode(Path(data).absolute())).hexdigest()[:12]}.jpg"
    errors = Console(stderr=True)
    steps: dict[str, TaskID] = {}
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bars:

        def show(step: str, done: int, total: int) -> None:
            if step not in steps:
                steps[step] = bars.add_task(step)
                if not errors.is_terminal:
                    typer.echo(f"{step}...", err=True)
            bars.update(steps[step], completed=done, total=total)

        result = check_dataset(
            data, task=task, imgsz=imgsz, seed=seed, cache=cache, group_by=group_by, progress=show, sheet=sheet
        )
    if as_json:
        typer.echo(result.model_dump_json())
    else:
        print_check(result, Console(), sheet if result.splits else None)
    if result.errors:
        raise typer.Exit(2)


def print_check(result: "Check", console: "Console", sheet: Path | None = None) -> None:
    from rich.text import Text

    if result.splits:
        console.print(Text(f"Format {result.format}, task {result.task}, {len(result.classes):,} classes", "bold"))
        _print_counts(result, console)
    if result.test_origin == "made":
        console.print("The splits were made here, 64/16/20, by class and with near copies kept together.")
    elif result.test_origin == "held out of val":
        console.print("A third of the validation pictures are held out as the test split.")
    elif result.splits and "test" not in result.splits and not result.errors:
        console.print("There is no test split, and none can be held out of validation, so a gain would be unconfirmed.")
    if sheet:
        console.print(Text(f"Contact sheet: {sheet}"), soft_wrap=True)

    for problem in result.problems:
        style = "bold red" if problem.severity == "error" else "bold yellow"
        heading = f"\n{problem.severity}: {problem.kind}{f' ({problem.count:,} times)' * (problem.count > 1)}\n"
        console.print(Text.assemble((heading, style), "  ", str(problem)), soft_wrap=True)
    if result.errors:
        console.print(Text("\nThis dataset cannot be tuned on until its errors are fixed.", "bold red"))
    elif any(problem.kind == "leakage" for problem in result.problems):
        console.print(Text("\nThis dataset can be tuned on, but leakage will make its scores too high.", "bold yellow"))
    else:
        console.print(Text("\nThis dataset can be tuned on.", "bold green"))


def _print_counts(result: "Check", console: "Console") -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    from yolotune.domain.dataset import printable

    splits = result.splits.values()
    table = Table("", box=box.SIMPLE_HEAD)
    for heading in [*result.splits, *[f"size at {result.imgsz} px (10% to 90%)"] * bool(result.object_sizes)]:
        table.add_column(heading, justify="right")
    table.add_row("pictures", *(f"{split.images:,}" for split in splits), style="bold")
    if result.task != "classify":
        table.add_row("objects", *(f"{split.objects:,}" for split in splits), style="bold")
    for label, name in enumerate(result.classes[:_MOST_CLASSES]):
        cells = [f"{split.per_class[label]:,}" for split in splits]
        if result.object_sizes and (size := result.object_sizes[label]):
            cells.append(f"{size.median:.0f} ({size.low:.0f} to {size.high:.0f})")
        table.add_row(Text(f"  {printable(name)}"), *cells)
    if len(result.classes) > _MOST_CLASSES:
        table.add_row(f"  and {len(result.classes) - _MOST_CLASSES:,} more; see --json")
    console.print(table)
