"""A worker whose close look at a model fails, with no Ray."""

from tests.engine.scripted_family import Scripted
from tests.simulated import run
from yolotune.domain.launch import Launch
from yolotune.engine.context import Context
from yolotune.engine.orders import Order
from yolotune.engine.worker import Worker
from yolotune.report.files import REPORT, coco_files, report_files
from yolotune.report.verdict import best_repeat
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob


class ShortOfMemory(Scripted):
    def inspect(self, weights, split, folder):
        raise MemoryError("too many masks")


def test_the_score_stands_and_the_report_says_why(tmp_path):
    history, stored = run(recipe="random", budget=4), StoredJob(FolderStore(tmp_path), "job")
    worker = Worker(Context(str(tmp_path), "job", Launch(job=history.job), history.setup, history.placement), tmp_path)
    worker._trainer = ShortOfMemory(epochs=1, faults={}, marks="", seconds=0)
    stored.store.write("weights", b"0.5")
    trial = {"trial": best_repeat(history, "tuned").number, "config": {}, "seed": 1, "start": 1, "stop": 1}
    order = Order(ticket="1", score=True, inspect=True, key="weights", keep_weights=True, **trial)
    assert worker.run(order, lambda *_: True).result().body.evaluation.objective == 0.5
    report = report_files(history, finished=True, stored=stored)[REPORT]
    assert b"The tuned model could not be examined. MemoryError: too many masks" in report
    assert coco_files(stored, history) == {}
