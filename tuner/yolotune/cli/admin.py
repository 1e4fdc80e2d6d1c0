"""`yolotune admin`: users, their tokens and their quotas."""

from typing import TYPE_CHECKING, Annotated

import typer

from yolotune.cli.listing import print_json, print_table
from yolotune.cli.remote import connect
from yolotune.cli.run import AsJson

if TYPE_CHECKING:
    from yolotune.domain.views import UserView

app = typer.Typer(help="Manage the service's users, as its administrator.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The user, in lower case.")]


@app.command()
def users(as_json: AsJson = False) -> None:
    """List the users, with their GPU-hours, storage, quotas and tokens."""
    _show(list(connect().admin.users()), as_json)


@app.command()
def user(
    name: Name,
    words: Annotated[list[str] | None, typer.Argument(metavar="[key=value ...]", show_default=False)] = None,
    as_json: AsJson = False,
) -> None:
    """Add a user, or change one.

    \b
    yolotune admin user ada max_gpus=4 dashboard=true

    Settings: admin, dashboard, weight, max_gpus, max_gpu_hours and max_storage_gb. none lifts a limit.
    """
    import json

    from yolotune.domain.errors import InputError

    rights = {}
    for word in words or []:
        key, _, text = word.partition("=")
        try:
            rights[key] = json.loads(text.lower().replace("none", "null"), parse_constant=str)
        except ValueError:
            raise InputError(
                f"{word!r} is not a setting. Write key=value, with a number, true, false or none."
            ) from None
    _show([connect().admin.set_user(name, **rights)], as_json)


@app.command()
def token(name: Name, as_json: AsJson = False) -> None:
    """Issue a token to a user, and print it. It cannot be shown again."""
    issued = connect().admin.issue_token(name)
    typer.echo(f"Revoke it with: yolotune admin revoke {name} {issued.id}", err=True)
    print(issued.model_dump_json() if as_json else issued.token)


@app.command()
def revoke(name: Name, token_id: Annotated[str, typer.Argument(help="As `yolotune admin users` lists it.")]) -> None:
    """Revoke one of a user's tokens."""
    connect().admin.revoke_token(name, token_id)


def _show(found: list["UserView"], as_json: bool) -> None:
    def within(used: float, quota: float | None) -> str:
        return f"{used:.2f}" if quota is None else f"{used:.2f} of {quota:g}"

    if as_json:
        print_json(found)
        return
    rows = (
        (
            row.name,
            "admin" if row.rights.admin else "dashboard" if row.rights.dashboard else None,
            f"{row.rights.weight:g}",
            None if row.rights.max_gpus is None else f"{row.rights.max_gpus:g}",
            within(row.gpu_hours, row.rights.max_gpu_hours),
            within(row.storage_gb, row.rights.max_storage_gb),
            row.active_jobs,
            ", ".join(token.id for token in row.tokens) or None,
        )
        for row in found
    )
    print_table(("Name", "Rights", "Weight", "Most GPUs", "GPU-hours", "Storage (GB)", "Active jobs", "Tokens"), rows)
