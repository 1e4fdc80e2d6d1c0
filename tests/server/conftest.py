"""The real API on a folder store, in this process, with no controller and no Ray."""

from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from yolotune.data.archive import pack
from yolotune.data.synthetic import make_dataset
from yolotune.store.folder import FolderStore
from yolotune_server.api.app import create_app
from yolotune_server.controller.cluster import Cluster, ExistingHead
from yolotune_server.service.whole import Service
from yolotune_server.settings import ServerSettings


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    data = make_dataset(folder / "data", "detect", train=8, val=4, size=32)
    pack(str(data), folder / "data.tar", cache=folder / "cache")
    return (folder / "data.tar").read_bytes()


@pytest.fixture
def api(tmp_path):
    """`admin`, `ada` and `bob` are HTTP clients with those users' tokens."""
    settings = ServerSettings(
        token="secret", cache=tmp_path / "cache", max_upload_gb=0.001, max_active_jobs=5, s3_sources="s3://lab/open"
    )
    service = Service(FolderStore(tmp_path / "store"), settings)
    service.users.set_up_admin()
    app = create_app(service, Cluster(ExistingHead("never looked for")))

    def client(token):
        return TestClient(app, headers={"Authorization": f"Bearer {token}"})

    clients = {"admin": client("secret")}
    for name in ("ada", "bob"):
        clients["admin"].patch(f"/v1/users/{name}", json={})
        clients[name] = client(clients["admin"].post(f"/v1/users/{name}/tokens").json()["token"])
    return SimpleNamespace(app=app, service=service, client=client, folder=tmp_path, **clients)
