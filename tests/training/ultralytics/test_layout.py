"""With the channels last, a trial differs from stock's only by rounding, and still pauses exactly."""

import statistics
from dataclasses import replace

import pytest
import torch

from tests.models import narrowed, tiny_rtdetr
from tests.training.ultralytics.jobs import TASKS, best_weights, same, train
from yolotune.data.synthetic import make_dataset
from yolotune.training.protocol import CHECKPOINT
from yolotune.training.ultralytics.layout import normalise
from yolotune.training.ultralytics.packing import load_packed

# Ten pictures give the first layer more than LONGEST_SUM values a channel.
QUICK = {"batch": 10, "nbs": 10, "max_det": 20, "warmup_epochs": 0}
STOCKS, LAST = {"channels_last": False}, {"channels_last": None}


def test_batch_norm_is_accurate_on_large_maps():
    torch.manual_seed(0)
    features, gradient = torch.randn(8, 5, 120, 160) * 0.3 + 2, torch.randn(8, 5, 120, 160) + 0.5
    features += torch.linspace(0, 1, 160)  # so that the columns' means differ
    gradient += features

    def results(forward, dtype, layout):
        layer = torch.nn.BatchNorm2d(5, eps=0.001, momentum=0.03, dtype=dtype)
        layer.weight.data, layer.bias.data = torch.linspace(-1, 2, 10, dtype=dtype).view(2, 5).clone()
        given = features.to(dtype, memory_format=layout).requires_grad_()
        output = forward(layer, given)
        gradients = torch.autograd.grad(output, [given, *layer.parameters()], gradient.to(dtype))
        return [each.detach().double() for each in (output, *gradients, *layer.buffers())]

    exact = results(torch.nn.BatchNorm2d.forward, torch.float64, torch.contiguous_format)
    for ours, expected in zip(results(normalise, torch.float32, torch.channels_last), exact, strict=True):
        assert (ours - expected).norm() < 5e-6 * expected.norm()


def assert_rounds_and_pauses(job, folder, settings):
    setup = job.resolve(epochs=2, train=settings)
    worker, arguments = job.open(setup), setup.arguments(setup.baseline)
    _, stocks = train(worker, arguments | STOCKS, folder / "stock", stops=[2])
    _, whole = train(worker, arguments | LAST, folder / "whole", stops=[2])
    assert train(worker, arguments | LAST, folder / "paused", stops=[1, 2])[1] == whole
    assert not load_packed(folder / "paused" / CHECKPOINT)["model"]["model.0.conv.weight"].is_contiguous()
    assert same(best_weights(folder / "paused"), best_weights(folder / "whole"))
    assert all(tensor.is_contiguous() for tensor in best_weights(folder / "whole").values())
    for ours, theirs in zip(whole, stocks, strict=True):
        assert (ours.train_loss, ours.val_loss) == pytest.approx((theirs.train_loss, theirs.val_loss), rel=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_losses_are_stocks_within_rounding_and_pauses_change_nothing(case, tmp_path, task):
    assert_rounds_and_pauses(case(task), tmp_path, QUICK | {"optimizer": "AdamW", "lr0": 0.001})


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "optimizer"),
    [("v3/yolov3-tiny.yaml", "SGD"), ("11/yolo11.yaml", "AdamW"), ("26/yolo26.yaml", "MuSGD"), ("rtdetr", "AdamW")],
)
def test_so_it_is_for_other_models_and_optimizers(case, tmp_path, name, optimizer):
    model = tiny_rtdetr(tmp_path) if name == "rtdetr" else narrowed(tmp_path, name)
    assert_rounds_and_pauses(replace(case(), model=model), tmp_path, QUICK | {"optimizer": optimizer, "lr0": 1e-5})


def test_a_trial_that_paused_in_stocks_layout_goes_on(case, tmp_path):
    setup = case().resolve(train=QUICK | {"optimizer": "AdamW", "lr0": 0.001})
    worker = case().open(setup)
    train(worker, setup.fixed | STOCKS, tmp_path / "stock", stops=[2])
    train(worker, setup.fixed | STOCKS, tmp_path / "turned", stops=[1])
    before = load_packed(tmp_path / "turned" / CHECKPOINT)["model"]["model.1.conv.weight"]
    train(worker, setup.fixed | LAST, tmp_path / "turned", stops=[2])
    ours, theirs = (
        load_packed(tmp_path / name / CHECKPOINT)["model"]["model.1.conv.weight"] - before
        for name in ("turned", "stock")
    )
    assert (ours - theirs).norm() < 0.01 * theirs.norm()


@pytest.mark.long
def test_accuracy_is_stocks_within_seed_noise(case, tmp_path):
    job = replace(case(), data=make_dataset(tmp_path / "data", "detect", train=40, val=30, size=64))
    setup = job.resolve(epochs=20, train=QUICK | {"optimizer": "AdamW", "lr0": 0.01, "mosaic": 0})
    worker = job.open(setup)

    def final(layout, seed):
        folder = tmp_path / f"{layout['channels_last']}-{seed}"
        return train(worker, setup.fixed | layout, folder, stops=[20], seed=seed)[1][-1].objective

    ours, stocks = ([final(layout, seed) for seed in range(4)] for layout in (LAST, STOCKS))
    print("With the channels last:", ours, "In stock's layout:", stocks)
    assert min(stocks) > 0.05
    assert abs(statistics.mean(ours) - statistics.mean(stocks)) < statistics.stdev(stocks)
