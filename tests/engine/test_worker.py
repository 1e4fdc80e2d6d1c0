"""A worker with no Ray."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.engine.scripted_family import Scripted
from tests.processes import wait_for
from tests.simulated import run
from yolotune.domain.launch import Launch
from yolotune.engine.context import Context
from yolotune.engine.orders import Order, Setback
from yolotune.engine.worker import Worker
from yolotune.store.folder import FolderStore
from yolotune.store.protocol import StoreError


@pytest.fixture(scope="module")
def history():
    return run(recipe="random", budget=4)


@pytest.fixture
def new_worker(history, tmp_path):
    def new_worker(name):
        (tmp_path / name).mkdir()
        context = Context(str(tmp_path / "store"), "job", Launch(job=history.job), history.setup, history.placement)
        worker = Worker(context, tmp_path / name)
        worker._trainer = Scripted(epochs=8, faults={}, marks=str(tmp_path), seconds=0)
        return worker

    return new_worker


def segment(worker, start, stop, key=None, score=False, report=lambda *_: True):
    trial = {"ticket": "1", "trial": 1, "config": {"lr0": 0.5}, "seed": 1, "keep_weights": True}
    return worker.run(Order(score=score, start=start, stop=stop, key=key, **trial), report)


def numbers(reply):
    return [epoch.epoch for epoch in reply.body.epochs]


def test_a_damaged_checkpoint_is_trained_again_and_no_epoch_is_reported_twice(new_worker, tmp_path):
    writer, other = new_worker("writer"), new_worker("other")
    key = segment(writer, 0, 3).result().body.key
    FolderStore(tmp_path / "store").write(key, b"")
    own, repaired = (segment(worker, 3, 5, key).result() for worker in (writer, other))
    assert numbers(own) == numbers(repaired) == [4, 5]
    assert own.repaired is None and "damaged" in repaired.repaired  # the writer still had its copy

    answers = iter([True, False])
    interrupted = segment(other, 3, 5, key, report=lambda *_: next(answers)).result()
    assert (numbers(interrupted), interrupted.body.key) == ([], key)


def test_lost_weights_are_trained_again_rather_than_scored(new_worker):
    worker = new_worker("worker")
    again = segment(worker, 8, 8, "jobs/job/checkpoints/gone", score=True).result()
    assert (again.body.outcome, numbers(again)) == ("completed", [])
    assert segment(worker, 8, 8, again.body.key, score=True).result().body.evaluation.objective == 0.5


def test_there_is_no_reply_until_the_checkpoint_is_stored(new_worker, monkeypatch):
    store_answers = threading.Event()

    def upload(self, key, path):
        store_answers.wait()
        raise StoreError("S3 is down.")

    monkeypatch.setattr(FolderStore, "upload", upload)
    reply = segment(new_worker("worker"), 0, 3)
    assert not reply.done()
    store_answers.set()
    assert reply.result().body == Setback(cause="S3 is down.")


def test_a_killed_process_leaves_no_temporary_folder():
    code = "from yolotune.engine.scratch import claim_scratch as c; (c() / 'file').touch(); print(c()); input()"
    with subprocess.Popen([sys.executable, "-uc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        folder = Path(process.stdout.readline().decode().strip())
        assert (folder / "file").exists()
        process.kill()
    wait_for(lambda: not folder.exists(), seconds=60)
