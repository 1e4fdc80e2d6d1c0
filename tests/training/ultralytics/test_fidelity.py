from dataclasses import replace

import pytest

from tests.training.ultralytics.jobs import CLASSES, SIZES, best_weights, same, train
from yolotune.domain.fidelity import Fidelity
from yolotune.training.protocol import WEIGHTS, Run


def test_a_short_small_schedule_is_the_job_that_stock_would_be_given(case, tmp_path):
    long = case().resolve(epochs=30, imgsz=128, train={"batch": 4, "warmup_epochs": 5, "close_mosaic": 10})
    short = case().resolve(epochs=3, imgsz=64, train={"batch": 4, "warmup_epochs": 0.5, "close_mosaic": 1})
    train(case().open(short), short.fixed, tmp_path / "short", stops=[3])
    worker = case().open(long)
    run = Run(long.fixed, 1, 1, tmp_path / "long", keep_weights=True, fidelity=Fidelity(schedule=3, imgsz=64))
    assert [worker.train(replace(run, stop=stop), lambda _: True) for stop in (1, 3)] == ["paused", "completed"]
    assert same(best_weights(tmp_path / "long"), best_weights(tmp_path / "short"))


@pytest.mark.parametrize("task", ["detect", "classify"])
def test_the_train_split_is_inspected_without_augmentation(case, tmp_path, task):
    setup = case(task).resolve(epochs=1, train={"batch": 4})
    worker = case(task).open(setup)
    train(worker, setup.fixed, tmp_path, stops=[1])
    details = worker.inspect(tmp_path / WEIGHTS, "train", tmp_path)
    labels = (case().data.parent / "labels" / "train").glob("*.txt")
    objects = SIZES["train"] if task == "classify" else sum(len(file.read_text().splitlines()) for file in labels)
    assert sum(count for true, _, count in details.confusion if true < len(CLASSES)) == objects
