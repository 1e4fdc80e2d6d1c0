import io
import json
import os
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.data import exports
from tests.data.exports import edit, only, put
from yolotune.data import named
from yolotune.data.archive import Limits, pack, unpack
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError


def archived(folder, kind="zip"):
    """Wrapped in its folder, and with no suffix, as an upload has none."""
    made = shutil.make_archive(str(folder.parent / "made"), kind, folder.parent, folder.name)
    return shutil.move(made, folder.parent / "upload")


def tar_of(file, name, content=b"", **fields):
    with tarfile.open(file, "w") as tar:
        member = tarfile.TarInfo(name)
        for field, value in (fields | {"size": len(content)}).items():
            setattr(member, field, value)
        tar.addfile(member, io.BytesIO(content))
    return file


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_equals_its_folder(kind, shapes, prepare):
    prepared = prepare(archived(shapes, kind))
    assert (prepared.dataset, prepared.stock) == (prepare(shapes).dataset, None)


@pytest.mark.parametrize("name", ["../out.txt", "a/../../out.txt", "..\\out.txt", "{tmp}/out.txt"])
def test_a_member_cannot_leave_its_folder(name, tmp_path, cache):
    name = name.format(tmp=tmp_path)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "x")
    for file in (tmp_path / "a.zip", tar_of(tmp_path / "a.tar", name)):
        with pytest.raises(InputError, match="outside the archive"):
            unpack(file, cache)
    assert not list(tmp_path.rglob("*out.txt"))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_are_refused(kind, tmp_path, cache):
    with pytest.raises(InputError, match="is a link"):
        unpack(tar_of(tmp_path / "a.tar", "a.jpg", type=kind, linkname=str(tmp_path)), cache)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("limits", [Limits(bytes=5000), Limits(files=10)])
def test_an_archive_past_a_limit_is_refused_and_leaves_nothing(kind, limits, shapes, cache):
    with pytest.raises(InputError, match="limit of"):
        unpack(archived(shapes, kind), cache, limits=limits)
    assert not list(cache.rglob("*.jpg"))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_a_cut_archive_is_refused(kind, shapes, cache):
    archive = archived(shapes, kind)
    if kind == "tar":
        with tarfile.open(archive) as tar:
            between_files = tar.getmembers()[9].offset
    os.truncate(archive, between_files if kind == "tar" else 5000)
    with pytest.raises(InputError, match="not a whole"):
        unpack(archive, cache)


@pytest.mark.parametrize(
    "description",
    [
        "train: {outside}/images/train",
        "path: {outside}\ntrain: images/train",
        "train: ../../../../shapes/images/train",
        "train: list.txt",
    ],
)
def test_an_archive_cannot_name_files_outside_itself(description, shapes, tmp_path, check):
    put(tmp_path / "sent/data.yaml", description.format(outside=shapes) + "\nnames: [a, b, c]")
    put(tmp_path / "sent/list.txt", "\n".join(map(str, shapes.glob("images/train/*"))))
    result = check(archived(tmp_path / "sent"))
    assert result.errors and not result.splits


def test_annotations_cannot_name_pictures_outside_an_archive(shapes, tmp_path, check):
    document = exports.coco_document(shapes, "train")
    for image in document["images"]:
        image["file_name"] = f"{shapes}/images/train/{image['file_name']}"
    put(tmp_path / "sent/train.json", json.dumps(document))
    result = check(archived(tmp_path / "sent"))
    assert result.errors and not result.splits


def test_a_manifest_cannot_name_files_outside_its_archive(tmp_path, cache, prepare):
    data = make_dataset(tmp_path / "data", "classify", train=3, val=3)
    pack(str(data), tmp_path / "packed", cache=cache)
    sent = shutil.copytree(unpack(tmp_path / "packed", cache), tmp_path / "sent")
    edit(sent / "yolotune-dataset.jsonl", "pictures/0000000.jpg", str(next(data.rglob("*.jpg"))))
    assert all(path.resolve().is_relative_to(cache) for path in prepare(archived(sent)).root.rglob("*.jpg"))
    edit(sent / "yolotune-dataset.jsonl", '"disc"', '"../../disc"')
    with pytest.raises(InputError, match="damaged"):
        prepare(archived(sent))


@pytest.mark.parametrize("task", ["pose", "classify"])
def test_packing_gives_the_same_bytes_and_the_same_made_splits(task, tmp_path, cache, prepare):
    for name in ("one", "other"):
        make_dataset(tmp_path / name, task, train=25, val=0)
        put(tmp_path / name / "unrelated.bin", name)
        pack(str(tmp_path / name), tmp_path / f"{name}.tar", cache=cache)
    assert (tmp_path / "one.tar").read_bytes() == (tmp_path / "other.tar").read_bytes()
    options = {"seed": 3, "group_by": r"\d\.jpg"}
    assert prepare(tmp_path / "one.tar", **options).dataset == prepare(tmp_path / "one", **options).dataset

    pack(str(tmp_path / "one.tar"), tmp_path / "again.tar", cache=cache)
    assert (tmp_path / "again.tar").read_bytes() == (tmp_path / "one.tar").read_bytes()


def test_problems_in_a_packed_dataset_name_the_users_files(shapes, tmp_path, cache, check):
    put(shapes / "labels/val/val_000001.txt", "\n9 0.5 0.5 0.1 0.1")
    put(shapes / "labels/val/stray.txt", "")
    pack(str(shapes), tmp_path / "packed", cache=cache)
    assert check(tmp_path / "packed") == check(shapes)
    assert only(check(tmp_path / "packed"), "class-out-of-range").line == 2


def test_a_named_dataset_is_downloaded_once(shapes, tmp_path, prepare, monkeypatch):
    shutil.make_archive(str(tmp_path / "shapes"), "zip", tmp_path, "shapes")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(named, "ultralytics_datasets_folder", lambda: None)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        start = (shapes / "data.yaml").read_text() + "path: shapes\ndownload: "
        address = f"http://127.0.0.1:{server.server_port}"
        downloads = {"shapes8.yaml": f"{address}/shapes.zip", "gone.yaml": f"{address}/gone.zip", "big.yaml": "pass"}
        files = {name: put(tmp_path / "bundled" / name, start + download) for name, download in downloads.items()}
        monkeypatch.setattr(named, "bundled_descriptions", lambda: files)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert prepare("shapes8.yaml").dataset == prepare(shapes).dataset
            with pytest.raises(InputError, match="could not be downloaded"):
                prepare("gone.yaml")
        finally:
            server.shutdown()
    assert prepare("shapes8").dataset == prepare(shapes).dataset
    with pytest.raises(InputError, match="scripts are never run"):
        prepare("big.yaml")
