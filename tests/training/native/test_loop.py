import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tests.training.native.jobs import same
from yolotune.domain.families import settings_of
from yolotune.domain.fidelity import Fidelity
from yolotune.training.native.classification import Classifier
from yolotune.training.protocol import CHECKPOINT

CNN = "cnn:plain"
SMALL = {"layers": 2, "kernels": 4, "head_units": 8, "batch": 16}


@pytest.fixture
def rates():
    """Of every step that is taken."""
    seen = []
    hook = register_optimizer_step_pre_hook(lambda optimizer, *_: seen.append(optimizer.param_groups[0]["lr"]))
    yield seen
    hook.remove()


def test_the_plain_cnn_learns(classes):
    trained = classes.train(CNN, classes.resolve(CNN, epochs=10, train={"batch": 8, "lr0": 0.003, "kernels": 8}))
    assert max(epoch.metrics["f1"] for epoch in trained.epochs) > 0.9
    assert trained.epochs[-1].val_loss < trained.epochs[0].val_loss / 2


@pytest.mark.parametrize("optimizer", settings_of(CNN)["optimizer"].choices)
def test_a_paused_trial_trains_exactly_as_a_whole_one(classes, optimizer):
    setup = classes.resolve(CNN, train=SMALL | {"optimizer": optimizer, "dropout": 0.2, "warmup_epochs": 1.5})
    whole, paused = classes.train(CNN, setup), classes.train(CNN, setup, stops=[1, 2, 3])
    assert whole.curve == paused.curve
    assert same(whole.saved["state_dict"], paused.saved["state_dict"])


def test_every_setting_changes_the_training(classes):
    setup = classes.resolve(CNN, epochs=2, train=SMALL | {"lrf": 0.5})
    changes = {"optimizer": "SGD", "lr0": 0.01, "lrf": 0.1, "momentum": 0.5, "weight_decay": 0.1, "warmup_epochs": 1}
    changes |= {"batch": 8, "dropout": 0.5, "head_units": 0, "layers": 3, "kernels": 5, "kernel_size": 4}
    changes |= {"activation": "mish", "degrees": 90, "translate": 0.4, "scale": 0.6, "shear": 0, "fliplr": 0}
    changes |= {"flipud": 1, "hsv_h": 0.5, "hsv_s": 0.9, "hsv_v": 0.9}
    tested_elsewhere = {"cos_lr", "lr_patience", "lr_factor", "pad"}
    assert {name for name, each in settings_of(CNN).items() if each.searchable} == changes.keys() | tested_elsewhere
    baseline = classes.train(CNN, setup).curve
    assert [name for name, value in changes.items() if classes.train(CNN, setup, {name: value}).curve == baseline] == []
    assert classes.train(CNN, setup, seed=1).curve != baseline


def test_the_rate_warms_up_and_falls(classes, rates):
    setup = classes.resolve(CNN, epochs=4, train=SMALL | {"lr0": 0.01, "lrf": 0.2, "warmup_epochs": 1})
    classes.train(CNN, setup)  # two batches an epoch: the 33rd picture joins the second
    assert rates == pytest.approx([0.005, 0.01, 0.008, 0.008, 0.006, 0.006, 0.004, 0.004])
    classes.train(CNN, setup, {"cos_lr": True})
    assert rates[-1] == pytest.approx(0.002 + 0.008 * (1 - 0.5**0.5) / 2)


def test_a_short_schedule_is_complete_at_its_own_size(classes, rates):
    setup = classes.resolve(CNN, epochs=20, train=SMALL | {"lr0": 0.01, "lrf": 0.2, "warmup_epochs": 10})
    trained = classes.train(CNN, setup, fidelity=Fidelity(schedule=2, imgsz=64))
    assert (trained.outcome, trained.saved["description"]["imgsz"]) == ("completed", 64)
    assert rates == pytest.approx([0.005, 0.01, 0.006, 0.006])


def test_a_plateau_cuts_the_rate_and_then_ends_the_trial_across_a_pause(classes, rates, monkeypatch):
    monkeypatch.setattr(Classifier, "_logits", lambda self, split: torch.zeros(len(self.pictures.labels(split)), 3))
    train = SMALL | {"lr0": 0.01, "lr_patience": 1, "lr_factor": 0.5}
    trained = classes.train(CNN, classes.resolve(CNN, epochs=9, train=train | {"loss_patience": 3}), stops=[2, 9])
    assert (trained.outcome, rates[::2]) == ("completed", pytest.approx([0.01, 0.01, 0.005, 0.0025]))
    trained = classes.train(CNN, classes.resolve(CNN, epochs=9, train=train | {"patience": 2}), stops=[2, 9])
    assert (trained.outcome, len(trained.epochs)) == ("completed", 3)


def test_divergence_and_lack_of_memory_are_outcomes(classes, monkeypatch):
    setup = classes.resolve(CNN, train=SMALL)
    diverged = classes.train(CNN, setup, {"optimizer": "SGD", "lr0": 1e30})
    assert (diverged.outcome, diverged.epochs) == ("diverged", [])
    monkeypatch.setattr(Classifier, "loss", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    full = classes.train(CNN, setup)
    assert (full.outcome, full.epochs) == ("out_of_memory", [])
    assert not (full.folder / CHECKPOINT).exists()


def test_the_probe_measures_each_size(classes):
    setup = classes.resolve(CNN, train=SMALL, space={"imgsz": {"choices": [32, 64]}})
    pace = classes.open(CNN, setup).probe()
    assert (pace.batch, [variant.settings["imgsz"] for variant in pace.variants]) == (16, [32, 64])
    assert all(value > 0 for variant in pace.variants for value in variant.measures.values())
