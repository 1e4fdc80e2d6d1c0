"""Streams a stored object to the client."""

from collections.abc import Iterator
from typing import Any, BinaryIO
from urllib.parse import quote

from fastapi.responses import StreamingResponse

BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
FILE_ROUTE: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"description": "The file.", "content": BINARY}},
}


def download(stream: BinaryIO, size: int, name: str) -> StreamingResponse:
    """Always as an attachment: a report holds users' text, and must not run in the service's origin."""

    def chunks() -> Iterator[bytes]:
        with stream:
            while chunk := stream.read(2**20):
                yield chunk

    disposition = f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='')}"
    headers = {"Content-Length": str(size), "Content-Disposition": disposition}
    return StreamingResponse(chunks(), media_type="application/octet-stream", headers=headers)
