import numpy as np
import pytest
import torch

from yolotune.domain.metrics import catalogue
from yolotune.domain.objective import Objective
from yolotune.training.matches import resample
from yolotune.training.ultralytics.scoring import StockMatches, match_predictions

# isort: split
from ultralytics.models.yolo.detect import DetectionValidator
from ultralytics.utils.metrics import ap_per_class

METRICS = catalogue("detect", {0: "a", 1: "b", 2: "rare"})


def random_matches(seed, pictures=12):
    random = np.random.default_rng(seed)
    objects = np.random.default_rng(0).integers(0, 5, (pictures, 3))
    objects[1:, 2], objects[0, 2] = 0, 2
    picture, category = random.integers(pictures, size=150), random.integers(3, size=150)
    correct = random.random((150, 1)) < np.linspace(random.random() * 1.5, 0, 10)
    for index, column in np.ndindex(objects.shape):  # no more hits than objects
        correct[np.flatnonzero((picture == index) & (category == column))[objects[index, column] :]] = False
    return StockMatches(objects, picture, category, np.sort(random.random(150))[::-1], {"": correct})


@pytest.mark.parametrize("seed", range(10))
def test_a_resample_scores_as_ultralytics_would_score_the_repeated_pictures(seed):
    matches = random_matches(seed)
    counts = np.random.default_rng(seed).multinomial(12, [1 / 12] * 12, size=8)
    ours = {name: matches.measure(metric, counts) for name, metric in METRICS.items()}
    for index, row in enumerate(counts):
        rows = np.repeat(np.arange(150), row[matches.picture])
        targets = np.repeat(np.arange(3), row @ matches.objects)
        stock = ap_per_class(matches.correct[""][rows], matches.confidence[rows], matches.category[rows], targets)
        precision, recall, _, ap = stock[2:6]
        expected = {"mAP50-95": ap.mean(), "mAP50": ap[:, 0].mean(), "AP/b": ap[1].mean(), "AP50/a": ap[0, 0]}
        expected |= {"precision": precision.mean(), "recall": recall.mean()}
        assert {name: ours[name][index] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_every_model_gets_the_same_draws_and_each_holds_the_objectives_class(monkeypatch):
    drawn = []
    monkeypatch.setattr(StockMatches, "measure", lambda _, __, counts: (drawn.append(counts), counts[:, 0])[1])
    for seed in (1, 2):
        assert len(resample(random_matches(seed), Objective(weights={"AP/rare": 1}), METRICS, 50)) == 50
    assert np.array_equal(*drawn)
    assert drawn[0][:, 0].all()
    assert len(np.unique(drawn[0], axis=0)) == 50


def test_predictions_match_objects_as_in_ultralytics(tmp_path):
    stock = DetectionValidator(save_dir=tmp_path)
    random = torch.Generator().manual_seed(0)
    levels = torch.cat([stock.iouv, torch.tensor([0.0, 0.3, 0.62, 0.63, 1.0])])  # ties, and the thresholds themselves
    for objects in range(1, 60):
        predicted, true = torch.randint(2, (25,), generator=random), torch.randint(2, (objects,), generator=random)
        iou = levels[torch.randint(len(levels), (objects, 25), generator=random)]
        assert torch.equal(match_predictions(predicted, true, iou), stock.match_predictions(predicted, true, iou))
