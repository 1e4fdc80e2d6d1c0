import pytest

from tests.server.hooks import receiver
from tests.server.rows import DATASET, NOW, give_dataset, job_record
from yolotune_server.service.webhooks import notify


def failed(hook):
    return job_record(
        "j1", job={"webhook": hook.url, "name": "<!channel>"}, outcome="failed", error="No disk.", ended=NOW
    )


def test_a_receiver_that_is_down_is_tried_again(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    with receiver(503) as hook:
        notify(failed(hook), None, [hook.host])
    assert [(body["id"], body["state"], body["error"]) for body in hook.bodies] == [("j1", "failed", "No disk.")] * 2
    assert hook.bodies[0]["text"] == "Job &lt;!channel&gt;: failed. No disk."


def test_only_an_allowed_host_is_contacted():
    with receiver() as other, receiver(307, location=other.url) as hook:
        notify(failed(hook), None, [hook.host])
        notify(failed(other), None, [hook.host])  # allowed when it was submitted, and no longer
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
