import gc
import os
import shutil
import subprocess
import sys
import weakref
import zipfile
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch

from tests.training.ultralytics.jobs import CHECKOUT, CLASSES, TASKS, best_weights, same, train
from yolotune.domain.errors import JobError
from yolotune.training.protocol import CHECKPOINT, WEIGHTS, Run
from yolotune.training.ultralytics import checkpoint, segment
from yolotune.training.ultralytics.packing import load_packed

# isort: split
import ultralytics
from ultralytics.nn.tasks import DetectionModel

QUICK = {"batch": 10, "nbs": 10, "max_det": 20}


def test_score_equals_stocks_validation_of_the_same_weights(case, trained, tmp_path):
    setup = case().resolve(objective="AP/square", train={"batch": 4})
    worker = case().open(setup)
    for split in ("val", "test"):
        with patch("ultralytics.data.utils.check_font"):
            options = {"split": split, "batch": 8, "plots": False, "project": tmp_path, "channels_last": False}
            stock = ultralytics.YOLO(trained.best).val(data=case().data, device="cpu", **options)
        ours = worker.score(trained.best, split, 200)
        summary = [ours.metrics[name] for name in ("precision", "recall", "mAP50", "mAP50-95")]
        assert summary == pytest.approx(stock.mean_results(), abs=1e-6)
        assert ours.objective == pytest.approx(stock.maps[1], abs=1e-6)
        assert 0 < np.quantile(ours.resamples, 0.1) < ours.objective < np.quantile(ours.resamples, 0.9)


@pytest.mark.parametrize("task", TASKS)
def test_training_and_scoring_write_nothing_near_the_pictures(case, tmp_path, task):
    """The pictures are links, as in a prepared dataset, and one has an ending that stock would repair."""
    root = case(task).data if task == "classify" else case(task).data.parent
    shutil.copytree(root, tmp_path / "user", ignore=shutil.ignore_patterns("*.cache"))
    with next((tmp_path / "user").rglob("train_*.jpg")).open("ab") as picture:
        picture.write(b"\0\0")
    shutil.copytree(tmp_path / "user", tmp_path / "links", copy_function=os.symlink)

    def listing():
        files = [*(tmp_path / "user").rglob("*"), *(tmp_path / "links").rglob("*")]
        return {file: file.lstat().st_mtime_ns for file in files}

    before = listing()
    job = replace(case(task), data=tmp_path / "links" / case(task).data.relative_to(root))
    setup = job.resolve(epochs=1, train=QUICK | {"cache": "disk"})
    worker = job.open(setup)
    train(worker, setup.fixed, tmp_path / "run", stops=[1])
    evaluation = worker.score(tmp_path / "run" / WEIGHTS, "test", 5)
    assert listing() == before
    assert len(worker._warm.pictures._scanned["train"]) == 20
    assert len(evaluation.resamples) == 5
    assert {name.partition("/")[2] for name in evaluation.metrics} == {"", *CLASSES}
    assert [file.name for file in (tmp_path / "run").iterdir()] == [WEIGHTS]


def test_fine_tuned_weights_have_the_users_classes_and_need_only_ultralytics(case, tmp_path):
    pretrained = DetectionModel(str(case().model), nc=80, verbose=False)
    torch.save({"model": pretrained}, tmp_path / "eighty.pt")
    job = replace(case(), model=tmp_path / "eighty.pt")
    setup = job.resolve(epochs=1, train=QUICK | {"freeze": 1})
    worker = job.open(setup)
    job.model.unlink()  # it is read once
    train(worker, setup.fixed, tmp_path, stops=[1])

    with zipfile.ZipFile(tmp_path / WEIGHTS) as archive:
        pickled = archive.read(next(name for name in archive.namelist() if name.endswith("data.pkl")))
    assert b"yolotune" not in pickled
    assert os.fsencode(tmp_path.parent) not in pickled
    model = ultralytics.YOLO(tmp_path / WEIGHTS)
    assert model.names == dict(enumerate(CLASSES))
    assert torch.equal(model.model.model[0].conv.weight.half(), pretrained.model[0].conv.weight.half())
    assert len(model.predict(np.zeros((64, 64, 3), np.uint8), conf=0, device="cpu")[0].boxes) > 0


def test_the_objective_picks_the_best_epoch_and_patience_counts_from_it(case, tmp_path, monkeypatch):
    recalls = iter([0.2, 0.5, 0.3, 0.4, 0.9])
    measure = segment.measure_all
    monkeypatch.setattr(segment, "measure_all", lambda *given: measure(*given) | {"recall": next(recalls)})
    setup = case().resolve(epochs=9, objective="recall", train=QUICK | {"patience": 2})
    worker = case().open(setup)
    train(worker, setup.fixed, tmp_path, stops=[2])
    second = load_packed(tmp_path / CHECKPOINT)["ema"]
    outcomes, epochs = train(worker, setup.fixed, tmp_path, stops=[3, 9])
    assert (outcomes, epochs[-1].epoch) == (["paused", "completed"], 4)
    assert same(best_weights(tmp_path), {name: value.half() for name, value in second.items()})


def test_on_epoch_can_pause_a_segment(case, tmp_path):
    setup = case().resolve(train=QUICK)
    assert case().open(setup).train(Run(setup.fixed, 0, 4, tmp_path), lambda epoch: epoch.epoch < 2) == "paused"
    assert load_packed(tmp_path / CHECKPOINT)["epochs_done"] == 2


def test_divergence_and_lack_of_memory_are_outcomes_and_other_faults_raise(case, tmp_path):
    setup = case().resolve(train=QUICK)
    worker = case().open(setup)
    _, before = train(worker, setup.fixed, tmp_path / "before", stops=[1])
    assert train(worker, setup.fixed | {"box": 1e39}, tmp_path, stops=[2]) == (["diverged"], [])
    with patch.object(DetectionModel, "loss", side_effect=torch.OutOfMemoryError("CUDA out of memory.")) as loss:
        assert train(worker, setup.fixed, tmp_path, stops=[2]) == (["out_of_memory"], [])
    assert loss.call_count == 1, "stock would try again with half the batch"
    with patch.object(DetectionModel, "loss", side_effect=lambda _: torch.empty(2**60, dtype=torch.uint8)):
        assert train(worker, setup.fixed, tmp_path, stops=[2]) == (["out_of_memory"], [])
    with patch.object(DetectionModel, "loss", side_effect=RuntimeError("a fault")), pytest.raises(RuntimeError):
        train(worker, setup.fixed, tmp_path, stops=[2])
    assert train(worker, setup.fixed, tmp_path, stops=[1])[1] == before


@pytest.mark.parametrize("task", ["detect", "classify"])
def test_a_trials_memory_is_freed_without_a_garbage_collection(case, tmp_path, task):
    setup = case(task).resolve(train=QUICK)
    worker = case(task).open(setup)
    train(worker, setup.fixed, tmp_path, stops=[1])  # torch's lazy imports keep the frames that made them
    held, capture = [], checkpoint.capture

    def watch(run):
        parts = (run, run.model, run.ema.ema, run.optimizer, run.train_loader.dataset, next(run.model.parameters()))
        held.extend(map(weakref.ref, parts))
        return capture(run)

    gc.disable()
    try:
        with patch.object(checkpoint, "capture", watch):
            train(worker, setup.fixed, tmp_path, stops=[2])
        assert [reference() for reference in held] == [None] * 6
    finally:
        gc.enable()


def test_probe_settles_an_automatic_batch(case):
    pace = case().open(case().resolve(train={"batch": -1})).probe()
    assert pace.batch == 16
    assert min(pace.start_seconds, pace.epoch_seconds) > 0


def test_a_job_opens_no_connection_and_leaves_the_home_folder_alone(case, tmp_path):
    script = f"""
import sys
attempts = []
def forbid(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        attempts.append(event)
        raise OSError
sys.addaudithook(forbid)
from pathlib import Path
from tests.training.ultralytics.jobs import Case, train
case, folder = Case("detect", Path({str(case().model)!r}), Path({str(case().data)!r})), Path({str(tmp_path)!r})
setup = case.resolve(epochs=1)
worker = case.open(setup)
train(worker, setup.fixed, folder, stops=[1])
worker.score(folder / "best.pt", "val", 2)
assert not attempts and "ray" not in sys.modules
"""
    (tmp_path / "home").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("YOLO_", "XDG_"))}
    environment |= {"HOME": str(tmp_path / "home"), "YOLOTUNE_CACHE": str(tmp_path / "cache")}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, cwd=CHECKOUT)
    assert (done.returncode, done.stdout) == (0, b""), done.stderr.decode()
    assert not list((tmp_path / "home").rglob("*ltralytics*"))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose GPU cannot be used")
def test_an_unusable_gpu_is_an_error(case):
    with pytest.raises(JobError, match="cannot use it"):
        case().open(case().resolve(), gpu=True)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("task", TASKS)
def test_a_gpu_trains_pauses_and_scores(case, tmp_path, task):
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    setup = case(task).resolve(train=QUICK)
    worker = case(task).open(setup, gpu=True)
    torch.cuda.reset_peak_memory_stats()
    _, whole = train(worker, setup.fixed, tmp_path / "whole", stops=[4])
    settled = torch.cuda.memory_allocated()
    outcomes, paused = train(worker, setup.fixed, tmp_path, stops=[1, 4])
    assert outcomes == ["paused", "completed"]
    assert [epoch.train_loss for epoch in paused] == pytest.approx([epoch.train_loss for epoch in whole], rel=0.02)
    assert torch.cuda.memory_allocated() <= settled < torch.cuda.max_memory_allocated()
    assert len(worker.score(tmp_path / WEIGHTS, "test", 3).resamples) == 3
    assert os.environ.get("CUDA_VISIBLE_DEVICES") == visible


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_settles_an_automatic_batch(case):
    assert case().open(case().resolve(train={"batch": 0.2}), gpu=True).probe().batch >= 1
