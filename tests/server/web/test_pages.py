import html
import re

import pytest
from fastapi.testclient import TestClient

from tests.models import tiny_model
from tests.server.rows import DATASET, give_dataset, job_record
from tests.simulated import opening, run
from yolotune.domain.events import JobSucceeded
from yolotune.report.files import REPORT, store_report
from yolotune.store.jobs import StoredJob
from yolotune_server.records.tables import Change
from yolotune_server.web.routes import ROUTERS

FORM = {"data": DATASET, "epochs": "27", "imgsz": "96", "budget": "20", "recipe": "asha"}


def visitor(api, user=None, origin="http://testserver"):
    client = TestClient(api.app, headers={"Origin": origin}, follow_redirects=False)
    if user:
        token = getattr(api, user).headers["Authorization"].removeprefix("Bearer ")
        client.signed_in = client.post("/sign-in", data={"token": token})
    return client


def give_job(api, job_id, **settings):
    settings |= {"recipe": "random", "budget": 8}
    events = opening(**settings)
    run(observe=events.append, **settings)
    StoredJob(api.service.store, job_id).journal().append([*events, JobSucceeded()], 60.0)
    api.service.registry.change(lambda _: Change.of_job(job_record(job_id, job=settings, outcome="succeeded")))


def value_of(name, page):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page.text)[1])


def test_every_page_but_signing_in_needs_it(api):
    client = visitor(api)
    routes = [(method, route.path) for router in ROUTERS for route in router.routes for method in route.methods]
    answers = {path: client.request(method, re.sub(r"{.*?}", "1", path)) for method, path in routes}
    open_to_all = {
        path for path, answer in answers.items() if not answer.headers.get("location", "").startswith("/sign-in")
    }
    assert open_to_all == {"/static/{name}", "/sign-in"}
    assert all(
        "default-src 'none'; script-src 'self';" in a.headers["content-security-policy"] for a in answers.values()
    )


def test_the_cookie_is_guarded_and_ends_with_its_token(api):
    ada = visitor(api, "ada")
    assert {"HttpOnly", "SameSite=lax"} <= set(ada.signed_in.headers["set-cookie"].split("; "))
    assert "Secure" in visitor(api, "ada", "https://testserver").signed_in.headers["set-cookie"]
    assert (ada.get("/").status_code, ada.get("/v1/jobs").status_code, ada.get("/ray/").status_code) == (200, 401, 403)
    api.admin.delete(f"/v1/users/ada/tokens/{api.ada.get('/v1/me').json()['tokens'][0]['id']}")
    assert ada.get("/").headers["location"] == "/sign-in"


@pytest.mark.parametrize(
    "onward", ["/datasets", "//other.invalid", "/\\other.invalid", "/\t/other.invalid", "http://other.invalid"]
)
def test_signing_in_leads_only_to_our_pages(api, onward):
    answer = visitor(api).post("/sign-in", data={"token": "secret", "next": onward})
    assert answer.headers["location"] == (onward if onward == "/datasets" else "/")


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://testserver:81"}, {"Origin": ""}, {"Sec-Fetch-Site": "same-site"}]
)
def test_a_form_from_another_site_is_refused(api, headers):
    api.service.registry.change(lambda _: Change.of_job(job_record("j1")))
    ada = visitor(api, "ada")
    assert ada.post("/jobs/j1/cancel", headers=headers).status_code == 403
    assert api.ada.get("/v1/jobs/j1").json()["state"] == "queued"
    assert ada.post("/jobs/j1/cancel").status_code == 303


def test_only_its_owner_sees_a_job_and_its_name_stays_text(api):
    give_job(api, "j1", name="<b>cells")
    give_job(api, "j2", seed=1)
    ada, bob = visitor(api, "ada"), visitor(api, "bob")
    for path in ("/jobs/j1", "/jobs/j1/report", "/jobs/j1/log", "/jobs/j1/trials/2", "/compare?a=j1&b=j2"):
        assert (ada.get(path).status_code, bob.get(path).status_code) == (200, 404)
        assert "<b>" not in ada.get(path).text
    assert "&lt;b&gt;cells" in ada.get("/").text and "cells" not in bob.get("/").text
    assert "Best settings found" in ada.get("/compare?a=j1&b=j2").text
    assert ada.get("/jobs/j1/trials/99").status_code == 404


def test_a_finished_job_shows_its_stored_report_unless_another_version_wrote_it(api):
    give_job(api, "j1")
    ada, stored = visitor(api, "ada"), StoredJob(api.service.store, "j1")
    drawn, key = ada.get("/jobs/j1/report").text, f"{stored.artifacts}/{REPORT}"
    store_report(stored, stored.journal().read())
    assert ada.get("/jobs/j1/report").text == drawn
    stored.store.write(key, stored.store.read(key).replace(b"All trials", b"As stored"))
    assert "As stored" in ada.get("/jobs/j1/report").text
    assert visitor(api, "bob").get("/jobs/j1/report").status_code == 404
    stored.store.write(key, stored.store.read(key).replace(b"<!-- yolotune ", b"<!-- yolotune 0"))
    assert ada.get("/jobs/j1/report").text == drawn


def test_a_shared_link_survives_signing_in(api):
    asked = visitor(api).get("/compare?a=j1&b=j2", follow_redirects=True)
    assert value_of("next", asked) == "/compare?a=j1&b=j2"


def test_a_model_is_uploaded_from_the_form_for_its_owner_alone(api, tmp_path):
    for user in ("ada", "bob"):
        give_dataset(api.service, user)
    ada, model = visitor(api, "ada"), tiny_model(tmp_path, "detect").read_bytes()
    assert "must end in" in ada.post("/models?name=../net.txt", content=model).json()["errors"][0]
    assert ada.post("/models?name=net.pt", content=model).json()["errors"]
    model_id = ada.post("/models?name=net.yaml", content=model).json()["id"]
    assert '<p class="hint">net.yaml' in ada.post("/jobs/new", data=FORM | {"model": model_id}).text
    assert model_id not in visitor(api, "bob").get("/jobs/new").text


def test_a_job_starts_once_and_only_as_planned(api):
    give_dataset(api.service, "ada")
    ada = visitor(api, "ada")
    planned = ada.post("/jobs/new", data=FORM)
    start = FORM | {name: value_of(name, planned) for name in ("planned", "start")}
    assert "At most 900 full trainings" in ada.post("/jobs/new", data=start | {"budget": "900"}).text
    assert api.ada.get("/v1/jobs").json()["items"] == []
    places = {ada.post("/jobs/new", data=start).headers["location"] for _ in range(2)}
    assert places == {f"/jobs/{job['id']}" for job in api.ada.get("/v1/jobs").json()["items"]} and len(places) == 1


@pytest.mark.parametrize(
    ("field", "value"),
    [("epochs", "many"), ("budget", "1"), ("model", "../best.pt"), ("more", "lr00=1"), ("more", "batch 8")],
)
def test_an_error_stands_beside_its_field_and_the_form_keeps_its_values(api, field, value):
    give_dataset(api.service, "ada")
    page = visitor(api, "ada").post("/jobs/new", data=FORM | {field: value}).text
    assert re.findall(r'id="(\w+)-note">\s*<p class="error">', page) == [field]
    assert value in page and "Start the job" not in page


@pytest.mark.parametrize("form", ["warm_start={}", "warm_start=[{{lr0: 0.01}}, {}]"])
def test_the_form_reads_no_file_of_the_servers(api, tmp_path, form):
    give_dataset(api.service, "ada")
    (file := tmp_path / "trials.csv").write_text("objective,lr0\n0.5,0.0123456\n")
    page = visitor(api, "ada").post("/jobs/new", data=FORM | {"more": form.format(file)}).text
    assert "0.0123456" not in page and "Start the job" not in page
