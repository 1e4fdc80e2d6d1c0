"""`yolotune serve`."""

from typing import Annotated

import typer


def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines connect.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Run the service that a lab shares.

    \b
    YOLOTUNE_STORE        a folder or s3://bucket/prefix; by default a folder of this user's
    YOLOTUNE_RAY_ADDRESS  an existing Ray cluster; by default one is started on this machine
    YOLOTUNE_TOKEN        the administrator's token; by default one is made and printed
    """
    from yolotune_server.serve import serve

    serve(host, port)
