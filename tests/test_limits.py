"""Input past each limit of docs/limits.md is refused, in a process that could not afford to take it in."""

import gzip
import io
import json
import os
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from functools import partial
from pathlib import Path

import psutil
import pytest
from fastapi.testclient import TestClient

from tests.server.rows import DATASET, give_dataset
from yolotune.data.check import check
from yolotune.data.synthetic import make_dataset
from yolotune.data.unpack import Limits
from yolotune.domain.errors import InputError
from yolotune.domain.request import job_from_keywords, job_from_words
from yolotune.store.folder import FolderStore
from yolotune_server.api.app import create_app
from yolotune_server.api.requests import SESSION
from yolotune_server.service.whole import Service
from yolotune_server.settings import ServerSettings

MEGABYTES, CPU_SECONDS = 300, 10
"""What each case may take, beyond the imports."""


def doubling(first, again):
    """A few lines of YAML that expand to 2**60 times the first."""
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {again.format(f'*a{n}')}\n" for n in range(60))


ALIASES = doubling("[x]", "[{0}, {0}]")
MERGES = doubling("{x: 1}", "{{<<: [{0}, {0}]}}")
KEYS = ALIASES + "? *a60\n: 1\n"
NESTED = "a: " + "[" * 400_000


def job_file(text):
    Path("job.yaml").write_text(text)
    job_from_words(["job.yaml"])


def keywords(**settings):
    job_from_keywords({"data": "cells"} | settings)


def shared_lists():
    value = [0]
    for _ in range(12):
        value = [value] * 10
    keywords(classes=value)


def dataset(name, content, size=0):
    make_dataset(Path("data"), "detect", train=2, val=2)
    Path("data", name).write_bytes(content if isinstance(content, bytes) else content.encode())
    if size:
        os.truncate(Path("data", name), size)
    if name.endswith((".json", ".xml")):
        Path("data/data.yaml").unlink()
    return " ".join(map(str, check("data", cache=Path("cache")).errors))


def vast_picture():
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    return dataset("images/train/train_000000.jpg", b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"0")))


def masked(mask):
    annotation = {"id": 1, "image_id": 1, "category_id": 1, "segmentation": mask}
    images, categories = [{"id": 1, "file_name": "train_000000.jpg"}], [{"id": 1, "name": "a"}]
    return dataset(
        "instances.json", json.dumps({"images": images, "categories": categories, "annotations": [annotation]})
    )


def vast_tar():
    member = tarfile.TarInfo("picture.jpg")
    member.size = 2**40
    Path("data.tgz").write_bytes(gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(10**6)))
    check("data.tgz", cache=Path("cache"))


def crowded_zip():
    with zipfile.ZipFile("data.zip", "w") as archive:
        for number in range(1001):
            archive.writestr(f"{number}.jpg", "")
    check("data.zip", cache=Path("cache"), limits=Limits(files=1000))


def service(**settings):
    service = Service(FolderStore(Path("store")), ServerSettings(token="secret", cache=Path("cache"), **settings))
    service.users.set_up_admin()
    give_dataset(service, "admin")
    return TestClient(
        create_app(service, None), headers={"Authorization": "Bearer secret"}, cookies={SESSION: "secret"}
    )


def said(answer):
    return f"{answer.status_code} {answer.json().get('detail')} {answer.headers.get('Retry-After', '')}"


def posted(times=1, settings=None, **job):
    http = service(**settings or {})
    return [said(http.post("/v1/jobs", json={"data": DATASET} | job)) for _ in range(times)][-1]


def uploaded(path, megabytes, **settings):
    return said(service(**settings).post(path, content=io.BytesIO(), headers={"Content-Length": f"{megabytes}000000"}))


def hurried():
    http = service(max_requests_per_minute=3)
    http.patch("/v1/users/ada", json={})
    ada = {"Authorization": f"Bearer {http.post('/v1/users/ada/tokens').json()['token']}"}
    statuses = [http.get(path).status_code for path in ("/v1/me", "/", "/healthz")]
    return f"{statuses} {http.get('/v1/me', headers=ada).status_code} {said(http.get('/v1/me'))}"


CHOICES = {"batch": {"choices": list(range(1, 9000))}}
CASES = {
    "job file size": (partial(job_file, "#" * 1_000_001), "at most 1 MB"),
    "job aliases": (partial(job_file, ALIASES), "limit of 10,000 values"),
    "job merge keys": (partial(job_file, MERGES), "limit of 10,000 values"),
    "job aliases as keys": (partial(job_file, KEYS), "limit of 10,000 values"),
    "job alias of a long text": (partial(job_file, f"a: &a {'x' * 10**5}\nb: [{'*a, ' * 9000}]"), "limit of 10,000"),
    "job nesting": (partial(job_file, NESTED), "deeper than the limit of 20"),
    "job nesting by dots": (lambda: keywords(**{"a." * 50_000: 1}), "deeper than the limit of 20"),
    "job lists shared in Python": (shared_lists, "limit of 10,000 values"),
    "choices": (partial(keywords, space=CHOICES), "space.batch: it has 8,999 choices, and the limit is 1,000"),
    "choices by REST": (partial(posted, space=CHOICES), "422 space.batch: it has 8,999 choices"),
    "dimensions": (
        partial(keywords, space={f"a{n}": [0, 1] for n in range(201)}),
        "201 settings, and the limit is 200",
    ),
    "variants": (partial(keywords, space={"imgsz": [32, 16_384]}), "512 ways. Give at most 200"),
    "budget": (partial(keywords, budget=1e12), "up to 100,000"),
    "wall time": (partial(keywords, budget="999999999d"), "limit of 10,000 days"),
    "epochs": (partial(keywords, epochs=10**12), "less than or equal to 100000"),
    "dataset aliases": (partial(dataset, "data.yaml", KEYS), "limit of 300,000 values"),
    "dataset nesting": (partial(dataset, "data.yaml", NESTED), "deeper than the limit of 20"),
    "dataset YAML size": (partial(dataset, "data.yaml", "", 2**33), "limit for such a file is 4 MB"),
    "classes": (partial(dataset, "data.yaml", "train: images/train\nnc: 10000000000"), "or equal to 100000"),
    "label file size": (partial(dataset, "labels/val/val_000000.txt", "", 2**33), "limit for such a file is 64 MB"),
    "COCO file size": (partial(dataset, "instances.json", "", 2**33), "limit for such a file is 2,048 MB"),
    "XML file size": (partial(dataset, "annotations.xml", "", 2**33), "limit for such a file is 1,024 MB"),
    "picture pixels": (vast_picture, "60000x60000, and the limit is 178,000,000 pixels"),
    "mask pixels": (partial(masked, {"size": [10**5, 10**5], "counts": [0, 10**10]}), "annotation 1 needs"),
    "mask parts": (partial(masked, [[0, 0, 9, 0, 9, 9]] * 50_000), "50,000 parts and holes, and the limit is 10,000"),
    "archive size": (vast_tar, "expands past the limit of 536,870,912,000 bytes"),
    "file count": (crowded_zip, "more than the limit of 1,000 files"),
    "body size": (partial(posted, name="x" * 10**7), "413 body: it is larger than the limit of 100,000 bytes"),
    "dataset upload": (partial(uploaded, "/v1/datasets", 100_001), "413 data: it is larger than the limit of 100 GB"),
    "model upload": (partial(uploaded, "/v1/models?name=a.pt", 2001), "413 model: it is larger than the limit of 2 GB"),
    "queued jobs": (partial(posted, 3, {"max_active_jobs": 2}), "403 admin has 2 jobs queued or running"),
    "request rate": (hurried, "[200, 429, 200] 200 429 admin has passed the limit of 3 requests a minute. Try again"),
}


def answer_each_under_a_cap():
    """One process imports everything, and forks for each case."""
    for name, (case, _) in CASES.items():
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        Path(name).mkdir()
        os.chdir(name)
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + (MEGABYTES << 20),) * 2)
        try:
            answer = case()
        except Exception as error:
            answer = str(error) if isinstance(error, InputError) else f"a fault: {type(error)}"
        Path("answer").write_text(str(answer))
        os._exit(0)


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    subprocess.run(
        [sys.executable, "-m", "tests.test_limits"], cwd=folder, env=os.environ | {"PYTHONPATH": path}, check=True
    )
    return folder


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused_within_the_cap(answers, name):
    assert (answers / name / "answer").exists(), "it was killed at the cap"
    answer = (answers / name / "answer").read_text()
    assert CASES[name][1] in answer and len(answer) < 1000


if __name__ == "__main__":
    answer_each_under_a_cap()
