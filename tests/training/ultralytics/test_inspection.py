import json

import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster

from tests.training.ultralytics.jobs import CLASSES, SIZES, TASKS, train
from yolotune.domain.details import LABELS, PREDICTIONS
from yolotune.training.matches import Matches
from yolotune.training.protocol import WEIGHTS

QUICK = {"batch": 4, "nbs": 4, "optimizer": "AdamW", "lr0": 0.01, "warmup_epochs": 0, "mosaic": 0}
OWN_FIELD = {"detect": "bbox", "segment": "segmentation", "pose": "keypoints", "obb": "poly", "classify": "score"}


def inspected(case, folder, epochs):
    setup = case.resolve(epochs=epochs, train={"conf": 1e-5} if epochs == 1 else {})
    trainer = case.open(setup)
    train(trainer, setup.arguments(QUICK), folder, stops=[epochs])
    details = trainer.inspect(folder / WEIGHTS, "test", folder)
    return trainer, details, *(json.loads((folder / name).read_text()) for name in (LABELS, PREDICTIONS))


@pytest.mark.parametrize("task", TASKS)
def test_every_task_is_inspected(case, tmp_path, task):
    _, details, labels, predictions = inspected(case(task), tmp_path, epochs=1)
    objects = len(labels["annotations"])
    assert (details.names, len(labels["images"]), len(details.samples)) == (CLASSES, SIZES["test"], 4)
    assert sum(scores.objects for scores in details.classes) == objects
    assert sum(count for true, _, count in details.confusion if true < len(CLASSES)) == objects
    assert predictions and all(OWN_FIELD[task] in row for row in predictions)
    if task == "classify":
        return
    first = labels["images"][0]
    boxes = [label["bbox"] for label in labels["annotations"] if label["image_id"] == first["id"]]
    centres = sorted((x + width / 2, y + height / 2) for x, y, width, height in boxes)
    outlines = [np.array(shape.outline) * (first["width"], first["height"]) for shape in details.samples[0].labels]
    drawn = sorted(tuple((outline.min(0) + outline.max(0)) / 2) for outline in outlines)
    assert details.samples[0].name == first["file_name"]
    assert np.allclose(drawn, centres, atol=6)  # a mask is held at a quarter of the size


def test_the_close_look_agrees_with_the_score_and_with_the_exported_files(case, tmp_path):
    trainer, details, labels, predictions = inspected(case(), tmp_path, epochs=25)
    metrics = trainer.score(tmp_path / WEIGHTS, "test", 0).metrics
    assert {CLASSES[scores.category]: scores.ap for scores in details.classes} == {
        name: pytest.approx(metrics[f"AP/{name}"]) for name in CLASSES
    }
    truth = COCO(labels)
    evaluation = COCOeval_faster(truth, truth.loadRes(predictions), "bbox")
    evaluation.run()
    assert metrics["mAP50-95"] > 0.1
    assert details.by_size["all"] == pytest.approx(evaluation.stats[0])
    assert details.by_size["all"] == pytest.approx(metrics["mAP50-95"], abs=0.03)
    assert details.by_size["large"] is None
    for scores in details.classes:
        assert np.mean(scores.curve) == pytest.approx(scores.ap50, abs=0.02)


def test_the_threshold_has_the_best_f1():
    confidence, correct = np.array([0.9, 0.7, 0.5, 0.3, 0.1]), np.array([[1], [0], [1], [0], [0]], dtype=bool)
    matches = Matches(np.array([[2]]), np.zeros(5, int), np.zeros(5), confidence, {"": correct})
    assert 0.3 < matches.best_threshold("") <= 0.5
