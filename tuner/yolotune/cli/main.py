"""The `yolotune` command. Each command imports what it needs when called, so that `--help` is quick."""

import sys

import typer

from yolotune.cli import admin, check, remote, run, serve, train

app = typer.Typer(
    help="Find the best training settings for YOLO or another vision model, and prove the gain.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(run.run)
app.command("tune", hidden=True)(run.run)  # as those who know model.tune() will type
app.command()(run.demo)
app.command()(check.check)
app.command()(run.report)
app.command()(train.train)
app.command()(serve.serve)
for command in remote.COMMANDS:
    app.command()(command)
app.add_typer(admin.app, name="admin")


def main() -> None:
    """Typer itself exits with 2 on a usage error, and with 130 on Ctrl-C."""
    try:
        app()
    except Exception as error:
        from yolotune.domain.errors import InputError, JobError

        if not isinstance(error, InputError | JobError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
