import pytest

from tests.server.hooks import receiver
from tests.server.rows import DATASET, NOW, give_dataset, job_record, set_job
from tests.simulated import opening
from yolotune.store.jobs import StoredJob
from yolotune_server.api.requests import SESSION
from yolotune_server.records.tables import Change
from yolotune_server.service.webhooks import notify


def failed(hook):
    return job_record(
        "j1", job={"webhook": hook.url, "name": "<!channel>"}, outcome="failed", error="No disk.", ended=NOW
    )


def test_a_receiver_that_is_down_is_tried_again(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    with receiver(503) as hook:
        notify(failed(hook), None, [hook.host], None)
    assert [(body["id"], body["state"], body["error"]) for body in hook.bodies] == [("j1", "failed", "No disk.")] * 2
    assert hook.bodies[0]["text"] == "Job &lt;!channel&gt;: failed. No disk."


def test_only_an_allowed_host_is_contacted():
    with receiver() as other, receiver(307, location=other.url) as hook:
        notify(failed(hook), None, [hook.host], None)
        notify(failed(other), None, [hook.host], None)  # allowed when it was submitted, and no longer
    assert (len(hook.bodies), other.bodies) == (1, [])


@pytest.mark.parametrize(
    "address", ["http://{other}/private-path", "http://{allowed}@{other}/", "ftp://{allowed}/", "{allowed}"]
)
def test_a_job_with_any_other_webhook_is_refused(api, address):
    give_dataset(api.service, "ada")
    with receiver() as allowed, receiver() as other:
        api.service.settings.webhook_hosts = [allowed.host]
        job = {"data": DATASET, "webhook": address.format(allowed=allowed.host, other=other.host)}
        refused = api.ada.post("/v1/jobs", json=job)
        assert api.ada.post("/v1/jobs", json=job | {"webhook": allowed.url}).status_code == 201
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "webhook")
    assert "private-path" not in refused.text


def test_the_whole_address_is_called_and_is_kept_in_one_place_that_goes_with_the_job(api):
    def holders():
        files = (path for path in (api.folder / "store").rglob("*") if path.is_file())
        return [path.name for path in files if b"private-path" in path.read_bytes()]

    give_dataset(api.service, "ada")
    with receiver() as hook:
        api.service.settings.webhook_hosts = [hook.host]
        answer = api.ada.post("/v1/jobs", json={"data": DATASET, "webhook": hook.url})
        job_id = answer.json()["id"]
        set_job(api.service, job_id, outcome="failed", ended=NOW)
        tables = api.service.registry.tables()
        notify(tables.jobs[job_id], None, [hook.host], api.service.store)
    assert (hook.paths, holders(), tables.trash) == (["/private-path"], ["webhook"], {})
    assert "private-path" not in answer.text
    assert "whole address" in api.ada.post("/v1/jobs", json=answer.json()["job"]).json()["detail"]
    api.ada.delete(f"/v1/jobs/{job_id}")
    assert holders() == []


def test_an_address_that_an_earlier_version_recorded_is_shown_to_nobody(api):
    address = "https://ada:private-word@hooks.example.org/private-path?private-query"
    record = job_record("j1", job={"webhook": address}, outcome="failed", ended=NOW)
    api.service.registry.change(lambda _: Change.of_job(record))
    StoredJob(api.service.store, "j1").journal().append(opening(webhook=address), 0)
    api.admin.cookies.set(SESSION, "secret")
    for path in ("/v1/jobs/j1", "/v1/jobs/j1/events", "/jobs/j1", "/jobs/j1/files/report.html"):
        answer = api.admin.get(path)
        assert answer.status_code == 200 and "private-" not in answer.text, path
