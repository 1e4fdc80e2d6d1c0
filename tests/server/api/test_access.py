import re

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from tests.server.rows import DATASET, give_dataset
from yolotune.store.folder import FolderStore
from yolotune.store.protocol import StoreError
from yolotune_server.service.whole import Service
from yolotune_server.settings import ServerSettings


def test_every_route_but_the_probes_needs_a_token(api):
    paths = api.admin.get("/openapi.json").json()["paths"] | {"/openapi.json": ["get"], "/ray/": ["get"]}
    open_to_all = {
        path
        for path, methods in paths.items()
        for method in methods
        for client in (TestClient(api.app), api.client("wrong"))
        if client.request(method, re.sub(r"{\w+}", "x", path)).status_code != 401
    }
    assert open_to_all == {"/healthz", "/readyz"}
    assert TestClient(api.app).post("/v1/jobs", json={}).status_code == 401


def test_a_token_is_stored_hashed_and_can_be_revoked_from_another_replica(api):
    issued = api.admin.post("/v1/users/ada/tokens").json()
    store = api.service.store
    assert not any(issued["token"].encode() in store.read(entry.key) for entry in store.list(""))
    assert api.client(issued["token"]).get("/v1/me").json()["name"] == "ada"
    other = Service(store, ServerSettings(token="secret"))
    other.users.revoke_token(other.users.sign_in("secret"), "ada", issued["id"])
    assert api.client(issued["token"]).get("/v1/me").status_code == 401
    assert api.ada.get("/v1/me").status_code == 200


@pytest.mark.parametrize(
    "request_line",
    ["GET /v1/users", "PATCH /v1/users/ada", "POST /v1/users/ada/tokens", "DELETE /v1/users/bob/tokens/x"],
)
def test_only_an_administrator_manages_users(api, request_line):
    assert api.ada.request(*request_line.split(), json={"admin": True}).status_code == 403


def test_rights_change_one_at_a_time(api):
    api.admin.patch("/v1/users/ada", json={"max_gpus": 2, "weight": 3})
    rights = api.admin.patch("/v1/users/ada", json={"max_gpus": None}).json()["rights"]
    assert (rights["max_gpus"], rights["weight"]) == (None, 3)
    assert api.admin.patch("/v1/users/ada", json={"weight": 0}).status_code == 422
    assert api.admin.patch("/v1/users/admin", json={"admin": False}).status_code == 409


def test_the_administrators_token_is_made_once(tmp_path):
    first, second = (Service(FolderStore(tmp_path), ServerSettings()) for _ in range(2))
    token = first.users.set_up_admin()
    assert second.users.set_up_admin() is None and second.users.sign_in(token).user.rights.admin


def test_readiness_names_what_is_down_and_a_lost_store_is_a_503(api, monkeypatch):
    assert [error["field"] for error in api.ada.get("/readyz").json()["errors"]] == ["ray"]

    def unreachable(key):
        raise StoreError("an internal address")

    monkeypatch.setattr(api.service.store, "read", unreachable)
    assert [error["field"] for error in api.ada.get("/readyz").json()["errors"]] == ["store", "ray"]
    answer = api.ada.get("/v1/jobs")
    assert answer.status_code == 503 and "internal" not in answer.text
    assert api.ada.get("/healthz").status_code == 200


def test_metrics_count_jobs_and_requests_by_route(api):
    give_dataset(api.service, "ada")
    api.ada.get(api.ada.post("/v1/jobs", json={"data": DATASET}).headers["location"])
    families = text_string_to_metric_families(api.bob.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["yolotune_jobs", "queued"] == 1 and samples["yolotune_ray_up",] == 0
    assert samples["yolotune_request_seconds_count", "GET", "/v1/jobs/{id}", "200"] == 1
