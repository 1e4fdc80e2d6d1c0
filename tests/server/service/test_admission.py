"""Models that are names, and further datasets, on the service."""

import hashlib

import pytest

from tests.server.rows import DATASET, give_dataset
from tests.server.test_client import client_of
from yolotune import InputError
from yolotune.data.synthetic import make_dataset
from yolotune_server.controller.chores import Chores
from yolotune_server.controller.lease import Lease
from yolotune_server.controller.loop import Controller

FACTORIAL = {"recipe": "factorial", "budget": 200}


def submit(api, **job):
    give_dataset(api.service, "ada")
    return api.ada.post("/v1/jobs", json={"data": DATASET} | job)


@pytest.mark.parametrize("model", ["timm:resnet18.a1_in1k", "cnn:plain", "torchvision:retinanet", "rtdetr-l.pt"])
def test_published_names_are_admitted(api, model):
    assert submit(api, model=model).status_code == 201


@pytest.mark.parametrize(
    "model",
    ["timm:hf-hub:someone/model", "timm:../weights", "torchvision:ssd_local-dir:/srv", "absent:small", "own:/srv/a.pt"],
)
def test_a_name_reaches_no_file_no_repository_and_no_module(api, model):
    for field, job in [
        ("model", {"model": model}),
        ("space.model", {"model": "cnn:plain", "space": {"model": [model]}}),
    ]:
        assert [error["field"] for error in submit(api, **job).json()["errors"]] == [field]


@pytest.mark.parametrize("source", ["/srv/cells", "e" * 64, "s3://other/closed"])
def test_a_further_dataset_is_held_to_the_rules_of_data(api, source):
    answer = submit(api, **FACTORIAL, further_data={"other": source})
    assert [error["field"] for error in answer.json()["errors"]] == ["further_data.other"]


def test_a_further_dataset_is_uploaded_launched_and_kept_while_its_job_needs_it(api, tmp_path):
    ada = client_of(api.ada)
    own, other = (make_dataset(tmp_path / str(n), "detect", train=8, val=4, size=32, seed=n) for n in (1, 2))
    job = ada.submit(data=own, further_data={"other": other}, **FACTORIAL)
    further, tables = job.job.further_data["other"], api.service.registry.tables()
    launch = Controller(api.service, None)._launch(tables.jobs[job.id])
    assert launch.further_keys == {"other": tables.upload("ada", further).key} and further != job.dataset

    give_dataset(api.service, "bob")
    with pytest.raises(InputError, match=r"further_data\.other: bob has no dataset"):
        client_of(api.bob).submit(data=DATASET, further_data={"other": further}, **FACTORIAL)
    with pytest.raises(InputError, match="needs this dataset"):
        ada.delete(further)
    ada.cancel(job.id)
    ada.delete(further)


def test_a_further_dataset_at_an_address_is_copied_before_the_job_starts(api, archive):
    library = api.folder / "library"
    (library / "datasets").mkdir(parents=True)
    (library / "datasets/other.tar").write_bytes(archive)
    api.service.settings.library = library
    job_id = submit(api, **FACTORIAL, further_data={"other": "s3://library/other.tar"}).json()["id"]
    record = api.service.registry.tables().jobs[job_id]
    assert record.uncopied == {"other": "s3://library/other.tar"}
    lease = Lease(api.service.registry, api.service.board)
    lease.hold()
    Chores(api.service, lease)._copy_dataset(record)
    copied = api.service.registry.tables().jobs[job_id]
    assert (copied.dataset, copied.further) == (DATASET, {"other": hashlib.sha256(archive).hexdigest()})
