"""The contract that every store keeps, and what the S3 store does when its server misbehaves."""

import errno
import os
import random
import socket
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import boto3
import pytest

from tests.faults.proxy import Proxy
from tests.s3 import BUCKET, running_s3
from yolotune.domain.errors import InputError
from yolotune.store.address import check_store, open_store
from yolotune.store.folder import FolderStore
from yolotune.store.protocol import Entry, MissingObjectError, StoreError


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with running_s3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    return open_store(request.getfixturevalue("s3").new_address() if request.param == "s3" else str(tmp_path / "store"))


@pytest.mark.parametrize("key", ["a/b", "a b/ü+%20&#?.txt"])
@pytest.mark.parametrize("data", [b"", b"\x00data"])
def test_reads_the_last_write(store, key, data):
    store.write(key, b"old")
    store.write(key, data)
    with store.open(key) as stream:
        assert stream.read() == store.read(key) == open_store(store.address).read(key) == data
    assert list(store.list(key.partition("/")[0])) == [Entry(key, len(data))]


@pytest.mark.parametrize("key", ["absent", "folder/present/below"])
def test_a_missing_object_is_told_apart(store, tmp_path, key):
    store.write("folder/present", b"x")
    assert store.exists("folder/present") and not store.exists(key)
    for call in (store.read, store.open, lambda key: store.download(key, tmp_path / "copy")):
        with pytest.raises(MissingObjectError):
            call(key)
    assert not (tmp_path / "copy").exists()


def test_deleting_twice_is_no_error(store):
    store.write("a/b", b"x")
    store.delete("a/b")
    store.delete("a/b")
    assert not store.exists("a/b") and not list(store.list("a"))


def test_lists_a_folder_at_any_depth_but_not_its_namesakes(store):
    for key in ("jobs/1/a", "jobs/1/deep/b", "jobs/10/c"):
        store.write(key, b"xy")
    assert set(store.list("jobs/1")) == {Entry("jobs/1/a", 2), Entry("jobs/1/deep/b", 2)}
    assert len(list(store.list(""))) == 3


def test_lists_more_than_a_page(store):
    keys = {f"many/{number % 3}/{number}" for number in range(1010)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: store.write(key, b""), keys))
    assert sorted(entry.key for entry in store.list("many")) == sorted(keys)


def test_racing_creates_have_one_winner(store):
    with ThreadPoolExecutor(3) as pool:
        for key in map(str, range(4)):  # SeaweedFS makes each loser wait for seconds
            won = list(pool.map(store.create, [key] * 3, [bytes([writer]) for writer in range(3)]))
            assert won.count(True) == 1
            assert store.read(key) == bytes([won.index(True)])


def test_a_repeated_create_still_wins(store):
    assert [store.create("key", data) for data in (b"ours", b"ours", b"theirs")] == [True, True, False]


def test_large_objects_stream(store, tmp_path):
    data = random.Random(0).randbytes(40 * 2**20)
    (tmp_path / "large").write_bytes(data)
    tracemalloc.start()
    store.upload("large", tmp_path / "large")
    store.download("large", tmp_path / "copy")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (tmp_path / "copy").read_bytes() == data
    assert peak < len(data) / 2


@pytest.mark.parametrize("key", ["../outside", "a/../../outside", "/outside"])
def test_keys_stay_inside(store, key):
    with pytest.raises(ValueError, match="not a key"):
        store.write(key, b"x")


def test_the_probe_passes_and_leaves_nothing(store):
    check_store(store)
    assert not list(store.list(""))


def test_the_probe_refuses_a_store_without_create_only_writes(tmp_path):
    class Careless(FolderStore):
        def create(self, key, data):
            self.write(key, data)
            return True

    with pytest.raises(InputError, match="ignores create-only writes"):
        check_store(Careless(tmp_path))


@pytest.mark.parametrize("address", ["gs://bucket", "http://127.0.0.1:8333/bucket", "s3://"])
def test_other_addresses_are_not_taken_for_folders(address):
    with pytest.raises(InputError, match="s3://bucket/prefix"):
        open_store(address)


def test_a_wrong_secret_is_reported_without_showing_it(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "misspelt")
    with pytest.raises(StoreError, match=r"AWS_\* settings") as caught:
        open_store(s3.new_address()).read("key")
    assert "misspelt" not in str(caught.value)


def test_a_missing_bucket_is_not_an_empty_store(s3):
    with pytest.raises(StoreError, match="bucket exists"):
        open_store("s3://no-such-bucket").read("key")


@pytest.fixture
def store_with_a_cut(s3, monkeypatch):
    """Opens a store through a relay that drops its first connection after so many bytes of answer."""
    listener = socket.create_server(("127.0.0.1", 0))
    connections = []

    def pump(source, target, allowed):
        with suppress(OSError):
            while (data := source.recv(65536)) and (allowed := allowed - len(data)) >= 0:
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def relay(allowed):
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", s3.port))
                connections.extend((near, far))
                for arguments in ((near, far, 2**40), (far, near, allowed)):
                    threading.Thread(target=pump, args=arguments, daemon=True).start()
                allowed = 2**40

    def open_through(address, allowed):
        threading.Thread(target=relay, args=(allowed,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        return open_store(address)

    yield open_through
    assert len(connections) > 2, "nothing was cut"
    for connection in (listener, *connections):
        connection.close()


def test_a_create_whose_answer_is_lost_still_wins(s3, store_with_a_cut):
    assert store_with_a_cut(s3.new_address(), allowed=30).create("key", b"ours")  # lets "100 Continue" through


def test_a_broken_download_goes_on_where_it_stopped(s3, store_with_a_cut, tmp_path):
    address, data = s3.new_address(), random.Random(0).randbytes(5 * 2**20)
    open_store(address).write("key", data)
    store_with_a_cut(address, allowed=3 * 2**20).download("key", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == data


@pytest.fixture
def proxy(s3, monkeypatch):
    proxy = Proxy(s3.port)
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    yield proxy
    proxy.close()


def test_an_upload_in_parts_whose_completion_is_not_answered_succeeds(s3, proxy, tmp_path):
    (tmp_path / "large").write_bytes(data := bytes(17 * 2**20))
    store = open_store(s3.new_address())
    proxy.mistreat("^POST .*uploadId", "mute", 1)
    store.upload("key", tmp_path / "large")
    assert proxy.left("^POST .*uploadId") == 0 and store.read("key") == data


def test_patience_begins_with_the_first_failure(s3, proxy, monkeypatch):
    store, clock = open_store(s3.new_address(), patience=100), time.monotonic
    proxy.mistreat("^PUT", "refuse", 3)  # all of botocore's own tries
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 1000 * (proxy.left("^PUT") == 0))
    store.write("key", b"slow")
    assert store.read("key") == b"slow"


def test_a_sweep_aborts_the_unfinished_uploads_of_one_folder(s3):
    store, client = open_store(s3.new_address()), boto3.Session().client("s3")
    prefix = store.address.rpartition("/")[2]
    for key in ("jobs/1/a", "jobs/10/a"):
        client.create_multipart_upload(Bucket=BUCKET, Key=f"{prefix}/{key}")
    store.sweep("jobs/1")
    left = client.list_multipart_uploads(Bucket=BUCKET, Prefix=prefix)["Uploads"]
    assert [upload["Key"] for upload in left] == [f"{prefix}/jobs/10/a"]


def test_a_sweep_removes_a_killed_writers_file_and_spares_a_living_ones(tmp_path, monkeypatch):
    store = FolderStore(tmp_path)
    (tmp_path / "job").mkdir()
    (tmp_path / "job/killed.unfinished").write_bytes(b"half")
    monkeypatch.setattr(os, "fsync", lambda _: store.sweep("job"))
    store.write("job/key", b"whole")
    assert [path.name for path in (tmp_path / "job").iterdir()] == ["key"]


def test_a_full_disk_is_named_and_nothing_is_lost(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = FolderStore(tmp_path)
    store.write("key", b"old")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(StoreError, match=r"No space left on device\. Free some"):
        store.write("key", b"new")
    assert store.read("key") == b"old" and len(list(tmp_path.iterdir())) == 1


def test_calls_outlast_a_restart_of_the_server(s3):
    store = open_store(s3.new_address())
    store.write("before", b"kept")
    s3.kill()
    with pytest.raises(StoreError, match="S3 server is up"):
        open_store(store.address, patience=0).read("before")
    with ThreadPoolExecutor() as pool:
        read, created = pool.submit(store.read, "before"), pool.submit(store.create, "during", b"new")
        s3.start()
        assert read.result() == b"kept" and created.result()
