"""Styles and scripts, from the installed packages."""

import gzip
import zlib
from functools import cache
from importlib.resources import files
from typing import Literal

from fastapi import Request, Response

from yolotune.report.html import asset
from yolotune_server.web.pages import new_router

router = new_router()


@cache
def _packed(name: str) -> bytes:
    is_ours = name.startswith("pages.")
    content = files(__package__).joinpath(f"static/{name}").read_bytes() if is_ours else asset(name).encode()
    return gzip.compress(content, compresslevel=1, mtime=0)


@router.get("/static/{name}")
def static_file(
    request: Request, name: Literal["plotly.js", "report.js", "report.css", "pages.js", "pages.css"]
) -> Response:
    content = _packed(name)
    headers = {"ETag": f'"{zlib.crc32(content):x}"', "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return Response(gzip.decompress(content), headers=headers, media_type=kind)
    return Response(content, headers=headers | {"Content-Encoding": "gzip"}, media_type=kind)
