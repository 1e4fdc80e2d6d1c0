"""Routes for datasets and models."""

from contextlib import ExitStack
from typing import Annotated

import anyio
from fastapi import Path, Query, Request

from yolotune.data.summary import Check
from yolotune.domain.views import UPLOAD_ID, USER_NAME, Page, UploadView
from yolotune_server.api.downloads import BINARY
from yolotune_server.api.requests import Paged, TheCaller, TheService, new_router
from yolotune_server.records.tables import Upload, UploadKind
from yolotune_server.service.caller import Caller
from yolotune_server.service.model_files import MODEL_NAME
from yolotune_server.service.uploads import view_of
from yolotune_server.service.whole import Service

router = new_router("datasets and models")

_RAW_BODY = {"requestBody": {"required": True, "content": BINARY}}
UploadId = Annotated[str, Path(pattern=UPLOAD_ID)]
Owner = Annotated[str | None, Query(pattern=USER_NAME, description="For an administrator: whose copy is meant.")]


class CheckedDataset(UploadView):
    check: Check


async def receive(request: Request, service: Service, caller: Caller, kind: UploadKind, name: str | None) -> Upload:
    """Spools the body to disk. Its threads are its own, so that long checks hold up no other request."""
    limiter = anyio.CapacityLimiter(1)
    held = ExitStack()
    try:
        opening = service.uploads.arrival(caller.tables, caller.name, kind, name)
        arrival = await anyio.to_thread.run_sync(held.enter_context, opening, limiter=limiter)
        arrival.check_size(int(request.headers.get("content-length", 0)))
        async for chunk in request.stream():
            await anyio.to_thread.run_sync(arrival.write, chunk, limiter=limiter)
        return await anyio.to_thread.run_sync(service.uploads.keep, arrival, limiter=limiter)
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(held.close, limiter=limiter)


def _checked(service: Service, upload: Upload) -> CheckedDataset:
    return CheckedDataset(**dict(view_of(upload)), check=service.uploads.check_of(upload))


@router.post("/v1/datasets", status_code=201, openapi_extra=_RAW_BODY)
async def upload_dataset(
    request: Request,
    service: TheService,
    caller: TheCaller,
    name: Annotated[str | None, Query(max_length=200, description="A label for lists.")] = None,
) -> CheckedDataset:
    """The body is a zip or tar archive. A dataset with errors is refused, with its `check` in the problem document."""
    upload = await receive(request, service, caller, "dataset", name)
    return await anyio.to_thread.run_sync(_checked, service, upload)


@router.get("/v1/datasets")
def list_datasets(service: TheService, caller: TheCaller, window: Paged) -> Page[UploadView]:
    """Your datasets, newest first. An administrator gets everyone's."""
    return service.uploads.list(caller, "dataset", window)


@router.get("/v1/datasets/{id}")
def get_dataset(service: TheService, caller: TheCaller, id: UploadId, owner: Owner = None) -> CheckedDataset:
    """Ask for an archive's SHA-256 to learn whether it needs uploading."""
    return _checked(service, service.uploads.find(caller, "dataset", id, owner))


@router.delete("/v1/datasets/{id}", status_code=204)
def delete_dataset(service: TheService, caller: TheCaller, id: UploadId, owner: Owner = None) -> None:
    """Refused while a queued, running or paused job needs it."""
    service.uploads.delete(service.uploads.find(caller, "dataset", id, owner))


@router.post("/v1/models", status_code=201, openapi_extra=_RAW_BODY)
async def upload_model(
    request: Request,
    service: TheService,
    caller: TheCaller,
    name: Annotated[str, Query(pattern=MODEL_NAME, description="The file's name, such as best.pt or yolo11s.yaml.")],
) -> UploadView:
    """The body is Ultralytics weights or a model YAML. One that could run code is refused."""
    return view_of(await receive(request, service, caller, "model", name))


@router.get("/v1/models")
def list_models(service: TheService, caller: TheCaller, window: Paged) -> Page[UploadView]:
    """Your models, newest first. An administrator gets everyone's."""
    return service.uploads.list(caller, "model", window)


@router.get("/v1/models/{id}")
def get_model(service: TheService, caller: TheCaller, id: UploadId, owner: Owner = None) -> UploadView:
    """Its name and size."""
    return view_of(service.uploads.find(caller, "model", id, owner))


@router.delete("/v1/models/{id}", status_code=204)
def delete_model(service: TheService, caller: TheCaller, id: UploadId, owner: Owner = None) -> None:
    """Refused while a queued, running or paused job needs it."""
    service.uploads.delete(service.uploads.find(caller, "model", id, owner))
