import pytest

from tests.server.rows import DATASET, driver_status, give_dataset, set_job
from yolotune.store.jobs import StoredJob


@pytest.fixture(autouse=True)
def _datasets(api):
    give_dataset(api.service, "ada")


def submit(client, headers=None, **job):
    return client.post("/v1/jobs", json={"data": DATASET} | job, headers=headers)


def refused_fields(answer, status=422):
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json"), answer.text
    return [error["field"] for error in answer.json()["errors"]]


def test_a_submitted_job_is_queued_and_says_why(api):
    answer = submit(api.ada, name="cells")
    job = api.ada.get(answer.headers["location"]).json()
    assert answer.status_code == 201 and job == answer.json()
    assert (job["state"], job["name"], job["job"]["epochs"]) == ("queued", "cells", 100) and job["waiting"]


@pytest.mark.parametrize(
    ("job", "field"),
    [
        ({"epochs": 0}, "epochs"),
        ({"epoch": 5}, "epoch"),
        ({"budget": 1}, "budget"),
        ({"recipe": "asah"}, "recipe"),
        ({"space": {"lr0": {"low": 0, "high": 1, "log": True}}}, "space.lr0"),
        ({"data": "/srv/cells/data.yaml"}, "data"),
        ({"data": "coco8.yaml"}, "data"),
        ({"data": "e" * 64}, "data"),
        ({"model": "../best.pt"}, "model"),
        ({"space": {"model": ["yolo11n.pt", "../best.pt"]}}, "space.model"),
        ({"warm_start": ["/srv/trials.csv"]}, "warm_start.0"),
        ({"model": "best.pt"}, "model"),
        ({"model": DATASET}, "model"),
        ({"train": {"project": "/srv"}}, "train.project"),
        ({"train": {"pretrained": "/srv/other.pt"}}, "train.pretrained"),
        ({"space": {"cfg": {"choices": ["a.yaml"]}}}, "space.cfg"),
        ({"limits": {"speed": 1}}, "limits.speed"),
        ({"train": {"device": 0}}, "train.device"),
        ({"train": {"verbose": [[[[[[[[[1]]]]]]]]]}}, "train"),
        ({"resources": {"cpus": 1e-9}}, "resources.cpus"),
    ],
)
def test_bad_input_names_its_field(api, job, field):
    assert refused_fields(submit(api.ada, **job)) == [field]
    assert api.ada.get("/v1/jobs").json()["items"] == []


@pytest.mark.parametrize(
    "address",
    ["s3://other/open/a", "s3://lab/opened", "s3://lab", "s3://lab/open/../closed", "s3://lab/open.yaml", "s3://"],
)
def test_s3_addresses_are_held_to_the_allowed_prefixes(api, monkeypatch, address):
    monkeypatch.setattr("yolotune_server.service.sources.S3Store", lambda *_: pytest.fail("S3 was asked"))
    assert refused_fields(submit(api.ada, data=address)) == ["data"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 422),
        (b"", 422),
        (b'{"name": "\\ud800"}', 422),
        (b'{"budget": NaN}', 422),
        (b"[" * 5000, 422),
        (b"[]", 422),
        (b" " * 200_000, 413),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_body_is_refused(api, body, status):
    answer = api.ada.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"})
    assert refused_fields(answer, status) == ["body"]


def test_an_idempotency_key_makes_one_job_for_each_user(api):
    give_dataset(api.service, "bob")
    key = {"Idempotency-Key": "k"}
    first, again, bobs = (submit(client, key).json()["id"] for client in (api.ada, api.ada, api.bob))
    assert first == again != bobs
    assert refused_fields(submit(api.ada, key, epochs=5)) == ["Idempotency-Key"]


def test_users_see_and_change_only_their_own(api):
    job = f"/v1/jobs/{submit(api.ada).json()['id']}"
    for part in ("", "/trials", "/events", "/logs", "/result", "/artifacts", "/artifacts/a", "/inputs/dataset"):
        assert api.bob.get(job + part).status_code == 404
    for action in ("pause", "resume", "cancel", "extend"):
        assert api.bob.post(f"{job}/{action}", json={"budget": 50}).status_code == 404
    assert api.bob.delete(job).status_code == 404 and refused_fields(submit(api.bob)) == ["data"]
    for method in ("GET", "DELETE"):
        assert api.bob.request(method, f"/v1/datasets/{DATASET}", params={"owner": "ada"}).status_code == 404
    assert api.bob.get("/v1/jobs").json()["items"] == api.bob.get("/v1/datasets").json()["items"] == []
    assert api.admin.get(job).json()["state"] == "queued"


def test_pages_do_not_shift_when_jobs_arrive(api):
    ids = [submit(api.ada).json()["id"] for _ in range(4)]
    first = api.ada.get("/v1/jobs", params={"limit": 2}).json()
    submit(api.ada)
    second = api.ada.get("/v1/jobs", params={"limit": 2, "after": first["next"]}).json()
    assert [job["id"] for job in first["items"] + second["items"]] == ids[::-1] and second["next"] is None


def test_pause_resume_cancel_and_delete(api):
    job = f"/v1/jobs/{submit(api.ada).json()['id']}"
    assert api.ada.delete(job).status_code == api.ada.get(f"{job}/result").status_code == 409
    actions = ("pause", "pause", "resume", "cancel", "cancel")
    states = [api.ada.post(f"{job}/{action}").json()["state"] for action in actions]
    assert states == ["paused", "paused", "queued", "cancelled", "cancelled"]
    assert api.ada.post(f"{job}/resume").status_code == api.ada.post(f"{job}/pause").status_code == 409
    assert (api.ada.delete(job).status_code, api.ada.get(job).status_code) == (204, 404)


def test_a_cancelled_job_cannot_be_resumed_while_it_stops(api):
    job_id = submit(api.ada).json()["id"]
    set_job(api.service, job_id, has_driver=True, attempt=1)
    assert api.ada.post(f"/v1/jobs/{job_id}/cancel").json()["state"] == "running"
    assert api.ada.post(f"/v1/jobs/{job_id}/resume").status_code == 409


def test_a_budget_can_only_grow(api):
    job_id = submit(api.ada).json()["id"]
    set_job(api.service, job_id, outcome="succeeded")
    for budget in (20, 10, "8h", "much"):
        assert refused_fields(api.ada.post(f"/v1/jobs/{job_id}/extend", json={"budget": budget})) == ["budget"]
    for _ in range(2):
        job = api.ada.post(f"/v1/jobs/{job_id}/extend", json={"budget": 30}).json()
        assert (job["state"], job["job"]["budget"]) == ("queued", 30)


def test_a_continued_job_does_not_show_its_last_drivers_end(api):
    job_id = submit(api.ada).json()["id"]
    StoredJob(api.service.store, job_id).write(driver_status(1, 5.0, state="failed", error="Out of disk."))
    set_job(api.service, job_id, has_driver=True, attempt=2)
    status = api.ada.get(f"/v1/jobs/{job_id}").json()["status"]
    assert (status["state"], status["error"], status["progress"]["worker_seconds"]) == ("running", None, 5)


def test_a_dataset_stays_while_a_job_needs_it(api):
    job_id = submit(api.ada).json()["id"]
    api.ada.post(f"/v1/jobs/{job_id}/pause")
    assert api.ada.delete(f"/v1/datasets/{DATASET}").status_code == 409
    set_job(api.service, job_id, outcome="failed")
    assert api.ada.delete(f"/v1/datasets/{DATASET}").status_code == 204
    assert not list(api.service.store.list("datasets"))
    assert refused_fields(api.ada.post(f"/v1/jobs/{job_id}/resume")) == ["data"]


def test_deleting_a_job_does_not_refund_its_gpu_hours(api):
    api.admin.patch("/v1/users/ada", json={"max_gpu_hours": 2})
    job_id = submit(api.ada).json()["id"]
    set_job(api.service, job_id, outcome="succeeded", gpu_seconds=7200.0)
    api.ada.delete(f"/v1/jobs/{job_id}")
    assert api.ada.get("/v1/me").json()["gpu_hours"] == 2
    assert "quota of 2 GPU-hours" in submit(api.ada).json()["detail"]


def test_a_user_can_queue_only_so_many(api):
    assert [submit(api.ada).status_code for _ in range(6)] == [201] * 5 + [403]


def test_artifacts_are_attachments_and_stay_inside_their_job(api):
    job_id = submit(api.ada).json()["id"]
    api.service.store.write(f"jobs/{job_id}/artifacts/report.html", b"<p>")
    answer = api.ada.get(f"/v1/jobs/{job_id}/artifacts/report.html")
    assert answer.content == b"<p>" and answer.headers["content-disposition"].startswith("attachment")
    assert api.ada.get(f"/v1/jobs/{job_id}/artifacts/..%2F..%2F..%2Fservice%2Flog%2F0000000001.json").status_code == 404


def test_logs_go_on_from_the_cursor(api):
    job_id = submit(api.ada).json()["id"]
    api.service.store.write(f"jobs/{job_id}/logs/1.log", b"one\n")
    cursor = api.ada.get(f"/v1/jobs/{job_id}/logs").headers["log-cursor"]
    api.service.store.write(f"jobs/{job_id}/logs/2.log", b"two\n")
    assert api.ada.get(f"/v1/jobs/{job_id}/logs").text == "one\ntwo\n"
    assert api.ada.get(f"/v1/jobs/{job_id}/logs", params={"after": cursor}).text == "two\n"
