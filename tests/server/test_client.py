"""`Client` against the API in this process."""

import httpx
import pytest
import yaml

from tests.models import tiny_model
from tests.server.rows import DATASET, give_dataset, set_job
from yolotune import Client, InputError
from yolotune.data.synthetic import make_dataset


def client_of(http):
    def pass_on(request):
        answer = http.request(request.method, str(request.url), content=request.content, headers=dict(request.headers))
        return httpx.Response(answer.status_code, headers=dict(answer.headers), content=answer.content)

    client = Client("http://testserver", "unused", quiet=True)
    client._connection._http = httpx.Client(base_url="http://testserver", transport=httpx.MockTransport(pass_on))
    return client


@pytest.mark.parametrize("own_model_wins", [True, False])
def test_a_search_of_models_may_include_the_users_own(api, tmp_path, own_model_wins):
    ada, own = client_of(api.ada), tiny_model(tmp_path, "detect")
    data = make_dataset(tmp_path / "data", "detect", train=8, val=4, size=32)
    job = ada.submit(data=data, model=own, imgsz=32, space={"model": [own, "yolo11n.yaml"]})
    assert job.job.searched_models == [next(ada.models()).id, "yolo11n.yaml"]

    settings = {"task": "detect", "model": job.job.searched_models[not own_model_wins], "data": job.dataset}
    api.service.store.write(f"jobs/{job.id}/artifacts/best_hyperparameters.yaml", yaml.safe_dump(settings).encode())
    set_job(api.service, job.id, outcome="succeeded")
    out = ada.download(job.id, tmp_path / "out")
    winner = yaml.safe_load((out / "best_hyperparameters.yaml").read_text())["model"]
    assert winner == (str(next(out.glob("model/*/*.yaml"))) if own_model_wins else "yolo11n.yaml")


def test_an_administrator_deletes_anothers_dataset(api):
    give_dataset(api.service, "ada")
    with pytest.raises(InputError, match="has no dataset"):
        client_of(api.bob).delete(DATASET, owner="ada")
    client_of(api.admin).delete(DATASET, owner="ada")
    assert not list(client_of(api.ada).datasets())
