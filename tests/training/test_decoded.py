"""Pictures are decoded once for all who hold them, within a bound, and leave nothing behind."""

import multiprocessing
import time

import numpy as np
import pytest

from yolotune.training import decoded
from yolotune.training.decoded import Decoded, sweep

BYTES = 10 * 20 * 3


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOTUNE_CACHE", str(tmp_path / "cache"))
    for number in range(10):
        (tmp_path / f"{number}.jpg").write_bytes(bytes([number]) * 10)
    return sorted(map(str, tmp_path.glob("*.jpg")))


def open_decoded(files, how="small", reads=None):
    def read(index):
        if reads is not None:
            reads.append(index)
        return np.full((10, 20, 3), np.fromfile(files[index], np.uint8)[0]), (100 + index, 200)

    return Decoded(files, read, how, threads=2)


def contents(pictures):
    return [(set(pictures[i][0].flat), pictures[i][0].shape, pictures[i][1]) for i in range(len(pictures))]


def on_disk(tmp_path):
    return sorted(path.stat().st_size for path in tmp_path.rglob("*.pictures"))


EXPECTED = [({number}, (10, 20, 3), (100 + number, 200)) for number in range(10)]


def test_another_process_shares_the_file_and_a_killed_one_leaves_nothing(files, tmp_path):
    fork = multiprocessing.get_context("fork")
    opened = fork.Event()
    holder = fork.Process(target=lambda: (open_decoded(files), opened.set(), time.sleep(60)))
    holder.start()
    try:
        assert opened.wait(30)
        reads = []
        assert contents(open_decoded(files, reads=reads)) == EXPECTED
        assert reads == []
        sweep()
        assert len(on_disk(tmp_path)) == 1
    finally:
        holder.kill()
        holder.join()
    sweep()
    assert on_disk(tmp_path) == []


def test_another_size_or_a_changed_file_is_decoded_afresh(files, tmp_path):
    held, reads = open_decoded(files), []
    open_decoded(files, "large", reads)
    assert len(reads) == 10
    (tmp_path / "0.jpg").write_bytes(b"\x63" * 11)
    assert contents(open_decoded(files))[0][0] == {0x63}
    assert contents(held) == EXPECTED
    assert len(on_disk(tmp_path)) == 2, "the large pictures, which nobody held, should be gone"


def test_a_half_written_file_is_never_read(files):
    def read(index):
        if index == 9:
            raise FileNotFoundError
        return np.zeros((10, 20, 3), np.uint8), (1, 1)

    with pytest.raises(FileNotFoundError):
        Decoded(files, read, "small", threads=1)
    assert contents(open_decoded(files)) == EXPECTED


def test_all_files_together_keep_to_the_bound_and_the_rest_is_read_when_asked(files, monkeypatch):
    monkeypatch.setenv("YOLOTUNE_CACHE_GB", str(2 * 14.5 * BYTES / 1e9))
    held = [open_decoded(files, how) for how in "abc"]
    assert [pictures.kept for pictures in held] == [10, 3, 0]
    assert all(contents(pictures) == EXPECTED for pictures in held)


def test_past_memory_only_pictures_from_large_files_stay_on_disk(files, tmp_path, monkeypatch):
    monkeypatch.setattr(decoded, "memory_share", lambda _: 4 * BYTES)
    assert open_decoded(files).kept == 4
    for number in range(10):
        (tmp_path / f"{number}.jpg").write_bytes(bytes([number]) * BYTES)
    assert open_decoded(files).kept == 10


def test_shared_pixels_cannot_be_changed(files):
    with pytest.raises(ValueError, match="read-only"):
        open_decoded(files)[0][0][:] = 1
