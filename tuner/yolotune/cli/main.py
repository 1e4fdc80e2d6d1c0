"""The `yolotune` command. Each command imports what it needs when called, so that `--help` is quick."""

import typer

app = typer.Typer(
    help="Find the best training settings for a YOLO model, and prove the gain.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def main() -> None:
    app()
