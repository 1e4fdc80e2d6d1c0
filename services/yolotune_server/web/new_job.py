"""The form that starts a job, after showing its plan."""

import re
import secrets
from collections import defaultdict

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from yolotune.domain.errors import InputError
from yolotune.domain.families import FAMILIES, settings_of
from yolotune.domain.job import Job
from yolotune.domain.request import job_from_words
from yolotune.report.blocks import Block, Text
from yolotune.report.sections.recipe import plan_table
from yolotune.search.recipes import RECIPES
from yolotune.search.scheduler import make_plan
from yolotune_server.api.problems import NAMES_FIELD
from yolotune_server.api.requests import TheService
from yolotune_server.api.uploads import receive
from yolotune_server.service.admission import screened
from yolotune_server.service.caller import Caller
from yolotune_server.service.model_files import MODEL_NAME
from yolotune_server.service.whole import Service
from yolotune_server.web.pages import Form, Visitor, go_to, new_router, page

router = new_router()

_FIELDS = ("data", "name", "model", "epochs", "imgsz", "budget", "recipe", "objective", "webhook")
_MORE = "more"
_PUBLISHED = ("yolo11n.pt", "yolo11s.pt", "yolo11m.pt", "yolo26n.pt", *(family.example for family in FAMILIES.values()))


@router.get("/jobs/new")
def new_job_page(service: TheService, caller: Visitor, data: str = "") -> Response:
    defaults = {name: Job.model_fields[name].default for name in ("epochs", "imgsz", "budget", "recipe")}
    form = {name: str(value).removesuffix(".0") for name, value in defaults.items()}
    return _form_page(service, caller, form | {"data": data})


@router.post("/jobs/new")
def plan_or_start(service: TheService, caller: Visitor, form: Form) -> Response:
    """A job starts only with the very settings whose plan its form showed."""
    try:
        job = screened(_job_of(form), service.settings)
        if "start" in form and form.get("planned") == job.model_dump_json():
            return go_to(f"/jobs/{service.jobs.submit(caller, job, idempotency_key=form['start']).id}")
        return _form_page(service, caller, form, plan=_plan(caller, job), job=job, key=secrets.token_hex(16))
    except InputError as error:
        return _form_page(service, caller, form, errors=_by_field(str(error)))


@router.post("/models")
async def upload_model_from_page(request: Request, service: TheService, caller: Visitor, name: str) -> Response:
    """The form's script sends the file as the body, and puts its id in the form."""
    if not re.fullmatch(MODEL_NAME, name):
        rule = "must end in .pt or .yaml, and be of plain letters and digits. Rename it, as in best.pt."
        return JSONResponse({"errors": [f"The file's name {rule}"]})
    try:
        return JSONResponse({"id": (await receive(request, service, caller, "model", name)).id})
    except InputError as error:
        return JSONResponse({"errors": [line.removeprefix("model: ") for line in str(error).splitlines()]})


def _job_of(form: dict[str, str]) -> Job:
    words = [f"{name}={form[name]}" for name in _FIELDS if name in form]
    more = [line.strip() for line in form.get(_MORE, "").splitlines() if line.strip()]
    return job_from_words([*words, *more], reads_files=False)


def _plan(caller: Caller, job: Job) -> list[Block]:
    if isinstance(job.budget, str):
        how = "It times one epoch, sets the confirmation aside, and plans the search for the rest."
        return [Text(f"The job ends within {job.budget} of running. {how}")]
    uploaded = caller.tables.upload(caller.name, job.model)
    model = (uploaded.name if uploaded else job.model) or ""
    has_weights = "pretrained" in settings_of(job.model) and not model.endswith((".yaml", ".yml"))
    pretrained = has_weights and job.train.get("pretrained") is not False
    plan = make_plan(job, pretrained, job.budget)
    text = f"At most {job.budget:g} full trainings of {job.epochs} epochs, confirmation included. Nothing is spent yet."
    return [Text(text), plan_table(plan, job.epochs)]


def _by_field(message: str) -> dict[str, list[str]]:
    """What names no field at all, such as a quota, goes above the form."""
    errors = defaultdict(list)
    for line in message.splitlines():
        named = NAMES_FIELD.match(line)
        if named and named[1] in _FIELDS:
            errors[named[1]].append(named[2])
        else:
            errors[_MORE if named or "is not a setting" in line else ""].append(line)
    return errors


def _form_page(service: Service, caller: Caller, form: dict[str, str], **values: object) -> Response:
    own = sorted(
        (row for row in caller.tables.uploads.values() if row.owner == caller.name),
        key=lambda row: row.created,
        reverse=True,
    )
    choices = {
        kind: {row.id: row.name or row.id[:12] for row in own if row.kind == kind} for kind in ("dataset", "model")
    }
    return page(
        "new_job.html",
        200,
        caller=caller,
        form=form,
        datasets=choices["dataset"],
        models=dict.fromkeys(_PUBLISHED, "") | choices["model"],
        recipes={name: f"{name} (published method)" if recipe.tailor else name for name, recipe in RECIPES.items()},
        has_webhooks=bool(service.settings.webhook_hosts),
        **{"errors": {}, "plan": None} | values,
    )
