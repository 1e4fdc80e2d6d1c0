"""Uploading a dataset, and seeing its check."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import JSONResponse

from yolotune.data.summary import Check
from yolotune.domain.errors import InputError
from yolotune.report.blocks import Block, Facts, Table, Text
from yolotune_server.api.requests import Paged, TheService
from yolotune_server.api.uploads import Owner, UploadId, receive
from yolotune_server.service.inspection import BadDatasetError
from yolotune_server.web.pages import Visitor, new_router, page

router = new_router()


@router.get("/datasets")
def datasets_page(service: TheService, caller: Visitor, window: Paged) -> Response:
    datasets = service.uploads.list(caller, "dataset", window)
    return page("datasets.html", caller=caller, datasets=datasets, most_gb=service.settings.max_upload_gb)


@router.post("/datasets")
async def upload_from_page(
    request: Request, service: TheService, caller: Visitor, name: Annotated[str | None, Query(max_length=200)] = None
) -> Response:
    """The page's script sends the archive as the body, as the API takes it. A refusal is an answer like another."""
    try:
        upload = await receive(request, service, caller, "dataset", name)
    except BadDatasetError as error:
        return JSONResponse({"errors": [str(problem) for problem in error.check.errors]})
    except InputError as error:
        return JSONResponse({"errors": [line.removeprefix("data: ") for line in str(error).splitlines()]})
    return JSONResponse({"location": f"/datasets/{upload.id}"})


@router.get("/datasets/{id}")
def dataset_page(service: TheService, caller: Visitor, id: UploadId, owner: Owner = None) -> Response:
    upload = service.uploads.find(caller, "dataset", id, owner)
    return page("dataset.html", caller=caller, upload=upload, items=_check(service.uploads.check_of(upload)))


def _check(check: Check) -> list[Block]:
    pictures = {f"Pictures in {split}": f"{size.images:,}" for split, size in check.splits.items()}
    rows: list[list[object]] = [
        [name, *(size.per_class[place] for size in check.splits.values())] for place, name in enumerate(check.classes)
    ]
    columns = ["Class", *(f"In {split}" for split in check.splits)]
    if check.object_sizes:
        columns.append(f"Median side at {check.imgsz} px")
        rows = [[*row, size and size.median] for row, size in zip(rows, check.object_sizes, strict=True)]
    origin = (
        f"The test split is {check.test_origin}."
        if check.test_origin
        else "Without a test split, a gain cannot be proved."
    )
    return [
        Facts({"Task": check.task, "Format": check.format, "Classes": len(check.classes), **pictures}, "tiles"),
        *(
            [Text(str(problem), "warning") for problem in check.problems]
            or [Text("The check found nothing wrong.", "absent")]
        ),
        Table("Classes", f"Counts are of what would be trained on. {origin}", columns, rows),
    ]
