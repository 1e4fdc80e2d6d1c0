import hashlib
import io
import zipfile

import pytest

from tests.models import tiny_model
from yolotune.data.synthetic import make_dataset


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def files(tmp_path):
    folder = make_dataset(tmp_path / "data", "detect", train=8, val=4, size=32).parent
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def nothing_is_left(api):
    return not list(api.service.store.list("datasets")) and not list(api.folder.glob("cache/incoming/*"))


def test_a_dataset_is_checked_and_stored_once_under_its_hash(api, archive):
    first, again = (api.ada.post("/v1/datasets", content=archive) for _ in range(2))
    assert first.status_code == 201 and first.json() == again.json()
    assert first.json()["id"] == hashlib.sha256(archive).hexdigest()
    assert first.json()["check"]["splits"]["train"]["images"] == 8
    assert [entry.size for entry in api.service.store.list("datasets")].count(len(archive)) == 1
    assert api.ada.get("/v1/me").json()["storage_gb"] == len(archive) / 1e9
    assert not api.service.registry.tables().trash
    assert api.ada.delete(f"/v1/datasets/{first.json()['id']}").status_code == 204 and nothing_is_left(api)


def test_a_download_key_is_not_run(api, files, tmp_path):
    files["data.yaml"] += f"\ndownload: open({str(tmp_path / 'ran')!r}, 'w')\n".encode()
    assert api.ada.post("/v1/datasets", content=zipped(files)).status_code == 201
    assert not (tmp_path / "ran").exists()


def test_a_dataset_cannot_point_at_the_servers_files(api, files, tmp_path):
    outside = f"path: {tmp_path / 'data'}\ntrain: {tmp_path}/data/images/train\nval: images/val\nnames: [a, b, c]\n"
    assert api.ada.post("/v1/datasets", content=zipped({"data.yaml": outside})).status_code == 422
    assert nothing_is_left(api)


def test_a_dataset_with_errors_is_refused_with_its_check(api, files):
    label = min(name for name in files if name.startswith("labels/train"))
    answer = api.ada.post("/v1/datasets", content=zipped(files | {label: "77 0.5 0.5 0.2 0.2"}))
    assert answer.status_code == 422 and answer.json()["check"]["problems"][0]["file"] == label
    assert nothing_is_left(api)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"pictures", 422, "not a zip or tar"),
        (zipped({"../outside": "x"}), 422, "outside the archive"),
        (zipped({"zeros": bytes(2_000_000)}), 422, "expands past the limit"),
        (bytes(2_000_000), 413, "larger than the limit"),
        ([bytes(600_000)] * 2, 413, "larger than the limit"),
    ],
    ids=["no archive", "escape", "expansion", "declared size", "undeclared size"],
)
def test_bad_archives_are_refused(api, body, status, cause):
    answer = api.ada.post("/v1/datasets", content=iter(body) if isinstance(body, list) else body)
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (status, "data") and cause in answer.text
    assert nothing_is_left(api)


def test_the_storage_quota_holds(api, archive):
    api.admin.patch("/v1/users/ada", json={"max_storage_gb": 1e-6})
    assert api.ada.post("/v1/datasets", content=archive).status_code == 403 and nothing_is_left(api)


def test_a_model_keeps_its_name(api, tmp_path):
    content = tiny_model(tmp_path, "detect").read_bytes()
    ids = {api.ada.post("/v1/models", content=content, params={"name": n}).json()["id"] for n in ("a.yaml", "b.yaml")}
    assert len(ids) == 2
    assert sorted(entry.key[-7:] for entry in api.service.store.list("models")) == ["/a.yaml", "/b.yaml"]
    for name in ("../a.yaml", "a.py", "a.yaml\n"):
        assert api.ada.post("/v1/models", content=content, params={"name": name}).json()["errors"][0]["field"] == "name"
    assert api.ada.post("/v1/models", content=content, params={"name": "a.pt"}).status_code == 422
