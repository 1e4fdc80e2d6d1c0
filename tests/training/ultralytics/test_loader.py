"""Loader processes outlive epochs and trials, yet a pause changes nothing."""

import gc
import multiprocessing
import os
import signal

import numpy as np
import psutil
import pytest
from scipy.stats import ks_2samp

from tests.processes import is_alive, wait_for
from tests.training.ultralytics.loading import batches, differing, open_pictures, our_loader, stock_loader
from yolotune.training.device import outcome_of
from yolotune.training.ultralytics.containment import contained

# isort: split
from ultralytics.cfg import get_cfg

SMALL = {"imgsz": 64}


def processes():
    return {process.pid for process in multiprocessing.active_children()}


@pytest.mark.parametrize(("task", "on_device"), [("segment", False), ("detect", True), ("classify", False)])
def test_a_pause_and_another_trial_change_nothing(case, task, on_device):
    pictures = open_pictures(case(task).data, task)

    def load(epochs, settings=SMALL, **options):
        options = {"workers": 2, "restart_epoch": 2, "augment_on_device": on_device} | options
        return batches(our_loader(pictures, task, settings, **options), epochs)

    whole = load(range(4))
    forked = processes()
    paused = load([0], stop=1)
    other = load([0], SMALL | {"fliplr": 1.0}, batch=3)
    next(iter(our_loader(pictures, task, SMALL, seed=9, workers=2)))  # a trial that fails, and is never closed
    paused += load([1, 2]) + load([3], stop=4)
    assert not differing(paused, whole)
    assert len(other[0]["img"]) == 3
    assert processes() == forked
    assert "img" in differing(load([0], seed=1), whole[:5])
    assert "img" in differing(whole[5:10], whole[:5])


def test_workers_close_the_mosaic_when_stock_does(case):
    still = SMALL | {"scale": 0.0, "translate": 0.0}
    loader = our_loader(open_pictures(case().data, "detect"), "detect", still, workers=2, restart_epoch=1)
    loaded, labelled = batches(loader, range(2)), sum(len(label["cls"]) for label in loader.dataset.labels)
    assert sum(len(batch["cls"]) for batch in loaded[:5]) > labelled
    assert sum(len(batch["cls"]) for batch in loaded[5:]) == labelled


def test_workers_draw_from_stocks_distribution(case):
    def measures(loaded):
        boxes = np.concatenate([batch["bboxes"] for batch in loaded])
        pixels = np.concatenate([batch["img"].float().mean((2, 3)) for batch in loaded])
        objects = np.concatenate([batch["batch_idx"].long().bincount(minlength=4) for batch in loaded])
        return [*boxes.T, *pixels.T, objects]

    ours = batches(our_loader(open_pictures(case().data, "detect"), "detect", SMALL, workers=2), range(40))
    stock = batches(stock_loader(case().data, "detect", SMALL), range(40))
    assert min(ks_2samp(a, b).pvalue for a, b in zip(measures(ours), measures(stock), strict=True)) > 0.001


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_processes_are_replaced_for_a_new_size_or_a_death_and_end_with_the_pictures(case):
    gc.collect()
    before = processes()
    pictures = open_pictures(case().data, "detect")
    first = batches(our_loader(pictures, "detect", SMALL, workers=1), [0])
    assert batches(our_loader(pictures, "detect", {"imgsz": 96}, workers=1), [0])[0]["img"].shape == (4, 3, 96, 96)
    (child,) = (process for process in multiprocessing.active_children() if process.pid not in before)
    os.kill(child.pid, signal.SIGTERM)
    child.join()
    assert not differing(batches(our_loader(pictures, "detect", SMALL, workers=1), [0]), first)
    del pictures
    gc.collect()
    assert processes() <= before


def test_processes_end_when_their_trainer_is_killed(case):
    pictures = open_pictures(case("segment").data, "segment")
    forking = multiprocessing.get_context("fork")
    is_loading = forking.Event()

    def train():
        loader = our_loader(pictures, "segment", SMALL | {"mask_ratio": 1}, workers=2)  # masks that overfill a pipe
        next(iter(loader))
        is_loading.set()
        signal.pause()

    (trainer := forking.Process(target=train)).start()
    try:
        assert is_loading.wait(60)
        loaders = psutil.Process(trainer.pid).children()
    finally:
        trainer.kill()
    try:
        assert len(loaders) == 2
        wait_for(lambda: not any(map(is_alive, loaders)), 20)
    finally:
        for loader in filter(is_alive, loaders):
            loader.kill()
        trainer.join()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_process_that_the_kernel_kills_means_lack_of_memory_and_is_replaced(case):
    pictures, before = open_pictures(case().data, "detect"), processes()
    first = batches(our_loader(pictures, "detect", SMALL, workers=1), [0])

    def train():
        os.kill(*processes() - before, signal.SIGKILL)
        wait_for(lambda: False, 20)

    assert outcome_of(train) == "out_of_memory"
    assert not differing(batches(our_loader(pictures, "detect", SMALL, workers=1), [0]), first)


def test_a_model_with_another_stride_gets_validation_batches_of_its_own(case):
    pictures = open_pictures(case().data, "detect")

    def side(stride):
        with contained():
            dataset = pictures.dataset("val", get_cfg(overrides={"task": "detect"} | SMALL), 4, stride)
        return next(iter(pictures.batches("val", dataset, 4)))["img"].shape[-1]

    assert [side(32), side(64), side(32)] == [96, 128, 96]
