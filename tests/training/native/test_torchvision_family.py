import json
from pathlib import Path

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.models import get_model, get_model_weights

from tests.training.native.jobs import publish_timm_weights, same
from yolotune.domain.details import LABELS, PREDICTIONS
from yolotune.domain.errors import InputError
from yolotune.domain.metrics import catalogue
from yolotune.settings import Settings
from yolotune.training.matches import measure_all
from yolotune.training.native import networks, torchvision_family
from yolotune.training.native.anchors import anchor_shapes, cluster_anchors
from yolotune.training.native.augmentation import Augmentation
from yolotune.training.native.detection import predictions_of
from yolotune.training.native.pictures import Labelled, Pictures

KINDS = ["ssd", "fasterrcnn", "retinanet"]


def coco_scores(labels, predictions):
    truth = COCO()
    truth.dataset = labels
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(predictions), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return {"mAP50-95": evaluation.stats[0], "mAP50": evaluation.stats[1]}


@pytest.mark.parametrize("seed", range(5))
def test_map_is_cocos(seed):
    random = np.random.default_rng(seed)
    labels, found, rows = [], [], {"true": [], "predicted": []}
    for picture in range(12):
        count = random.integers(8) if picture else 0
        corners = random.uniform(0, 0.4, (count, 2))
        true = np.hstack([corners, corners + random.uniform(0.2, 0.5, (count, 2))]).astype(np.float32)
        classes, copied = random.integers(3, size=count), random.integers(count, size=2 * count * (picture != 1))
        guessed = np.where(random.random(len(copied)) < 0.8, classes[copied], random.integers(4, size=len(copied)))
        boxes = (true[copied] + random.normal(0, 0.02, (len(copied), 4))).astype(np.float32)
        scores = np.sort(random.random(len(copied)))[::-1]
        labels.append(Labelled("", classes, true))
        found.append((guessed, scores, boxes))
        for side, columns in {"true": (classes, classes, true), "predicted": found[-1]}.items():
            for category, score, (left, top, right, bottom) in zip(*(each.tolist() for each in columns), strict=True):
                row = {"id": len(rows[side]) + 1, "image_id": picture, "category_id": category, "score": score}
                rows[side].append(row | {"bbox": [left, top, right - left, bottom - top], "area": 1, "iscrowd": 0})
    truth = {"info": {}, "images": [{"id": n} for n in range(12)], "categories": [{"id": n} for n in range(4)]}
    expected = coco_scores(truth | {"annotations": rows["true"]}, rows["predicted"])
    ours = measure_all(predictions_of(labels, found, 4, 0.0).matches, catalogue("detect", {}))
    assert 0.1 < expected["mAP50-95"] < 0.9
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_each_detector_learns_and_its_export_scores_as_coco_does(boxes, tmp_path, kind):
    model = f"torchvision:{kind}_tiny"
    setup = boxes.resolve(
        model, imgsz=64, epochs=16 if kind == "retinanet" else 8, train={"batch": 4, "anchors": "clustered"}
    )
    trained, trainer = boxes.train(model, setup), boxes.open(model, setup)
    scored = trainer.score(trained.weights, "val", 5)
    assert scored.objective == pytest.approx(max(epoch.objective for epoch in trained.epochs), abs=1e-5)
    assert min(scored.metrics[name] for name in ("mAP50", "precision", "recall")) > 0.3
    assert trained.epochs[-1].val_loss < trained.epochs[0].val_loss

    details = trainer.inspect(trained.weights, "val", tmp_path)
    labels, predictions = (json.loads((tmp_path / name).read_text()) for name in (LABELS, PREDICTIONS))
    assert sum(count for true, _, count in details.confusion if true < 3) == len(labels["annotations"])
    expected = coco_scores(labels, predictions)
    assert {name: scored.metrics[name] for name in expected} == pytest.approx(expected, abs=2e-3)  # files are rounded

    picture = next((boxes.scratch / "data").rglob(predictions[0]["file_name"]))
    best = networks.predict(*networks.load(trained.weights), picture)[0]
    assert [side * 64 for side in best["box"][:2]] == pytest.approx(predictions[0]["bbox"][:2], abs=0.02)


def test_ultralytics_scoring_is_what_its_own_code_makes_of_as_many_boxes(boxes):
    from yolotune.training.ultralytics.scoring import ap_per_class

    model = "torchvision:ssd_tiny"
    setup = boxes.resolve(model, imgsz=64, train={"batch": 4, "anchors": "clustered", "scoring": "ultralytics"})
    trained, trainer = boxes.train(model, setup), boxes.open(model, setup)
    found = trainer._finished(trained.weights).predict("val").matches
    assert np.bincount(found.picture).max() > 100
    targets = np.repeat(np.arange(3), found.objects.sum(axis=0))
    _, _, precision, recall, _, ap, *_ = ap_per_class(found.correct[""], found.confidence, found.category, targets)
    expected = {"precision": precision.mean(), "recall": recall.mean(), "mAP50-95": ap.mean()}
    scored = trainer.score(trained.weights, "val", 0)
    assert ap.mean() > 0.01 and {name: scored.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert scored.objective == pytest.approx(max(epoch.objective for epoch in trained.epochs), abs=1e-5)


def test_a_download_that_fails_says_what_to_fetch_and_where_to_put_it(boxes, monkeypatch):
    def no_network(*_, **__):
        raise OSError

    monkeypatch.setattr(torch.hub, "download_url_to_file", no_network)
    with pytest.raises(InputError, match=r"Save https://download\.pytorch\.org/\S+\.pth under that name in .*models"):
        boxes.resolve("torchvision:ssd")


def test_faster_rcnn_pauses_exactly_though_it_draws_regions(boxes):
    model = "torchvision:fasterrcnn_tiny"
    setup = boxes.resolve(model, epochs=2, train={"anchors": "clustered", "scale": 0.3})
    whole, paused = boxes.train(model, setup), boxes.train(model, setup, stops=[1, 2])
    assert whole.curve == paused.curve
    assert same(whole.saved["state_dict"], paused.saved["state_dict"])


def test_each_factor_changes_the_training_on_a_timm_backbone(boxes):
    published, model = publish_timm_weights().state_dict(), "torchvision:retinanet_test_resnet"
    setup = boxes.resolve(model, imgsz=64, epochs=1)
    configs = [{}, {"anchors": "clustered"}, {"box_loss": "giou"}, {"frozen": True}]
    trained = [boxes.train(model, setup, config) for config in configs]
    assert len({each.epochs[0].train_loss for each in trained}) == len(configs)
    for name in ("layer1.0.conv1.weight", "bn1.running_mean"):
        kept = [torch.equal(each.saved["state_dict"][f"backbone.body.{name}"], published[name]) for each in trained]
        assert kept == [False, False, False, True]


def test_anchors_are_the_boxes_shapes_on_the_level_of_their_size():
    stock = [np.array([[32.0, 32], [45, 23]]), np.array([[128.0, 128], [181, 90]]), np.array([[512.0, 512]] * 2)]
    shapes = np.repeat([[10, 30], [40, 20], [100, 150]], 50, axis=0) * np.random.default_rng(0).normal(
        1, 0.02, (150, 2)
    )
    shapes[100:] = 100, 150
    picture = Labelled("", np.zeros(150), np.hstack([0 * shapes, shapes / (400, 200)]), (800, 400))
    anchors = cluster_anchors(stock, [picture], {"fit": "within", "imgsz": 400})
    assert np.allclose(anchors, [[[10, 30], [40, 20]], [[100, 150], [181, 90]], stock[2]], rtol=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_torchvision_places_the_anchors_that_it_is_given(kind):
    description = {"detector": kind, "backbone": "tiny", "imgsz": 64, "names": ["a"]}
    counts = map(len, anchor_shapes(networks.build(description), 64))
    network = networks.build(description | {"anchors": [[[10.0, 22.0]] * count for count in counts]}).eval()
    placed = []
    getattr(network, "rpn", network).anchor_generator.register_forward_hook(lambda *call: placed.extend(call[2]))
    network(torch.zeros(1, 3, 64, 64))
    assert torch.allclose(placed[0][:, 2:] - placed[0][:, :2], torch.tensor([10.0, 22.0]))


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_the_usual_models_start_from_torchvisions_weights_and_load_in_torchvision(boxes, kind, tmp_path, monkeypatch):
    """Random weights stand in for COCO's, saved from the network that torchvision builds to hold those."""
    monkeypatch.setenv("YOLOTUNE_CACHE", str(tmp_path))
    name = torchvision_family._USUAL[kind]
    weights = get_model_weights(name).DEFAULT
    with monkeypatch.context() as patch:
        patch.setattr(type(weights), "get_state_dict", lambda *_, **__: None)
        patch.setattr(torch.nn.Module, "load_state_dict", lambda *_: None)
        stock = get_model(name, weights=weights).eval()
    for key, tensor in stock.state_dict().items():
        if key.endswith("running_var"):
            stock.state_dict()[key.replace("running_var", "weight")].mul_(0.5 * tensor.uniform_(1e-6, 1e-4).sqrt())
    (Settings().cache / "models").mkdir()
    torch.save(stock.state_dict(), Settings().cache / "models" / Path(weights.url).name)

    model = f"torchvision:{kind}"
    setup = boxes.resolve(model, imgsz=64)
    pictures = Pictures(boxes.prepared.data, setup.dataset, 1)
    describe = torchvision_family._describe(model)
    learner = torchvision_family._start(describe, setup.fixed | {"imgsz": 64}, pictures, torch.device("cpu"))
    learner.set_training()
    picture = torch.rand(1, 3, 64, 64)
    ours, theirs = (
        each.backbone.features(picture) if kind == "ssd" else each.backbone(picture)["0"]  # stock SSD needs 300 px
        for each in (learner.network, stock)
    )
    assert torch.allclose(ours, theirs, rtol=1e-3, atol=1e-4)
    learner.loss(*next(learner.batches([[0, 1]], Augmentation(), 0))).backward()
    get_model(name, weights=None, weights_backbone=None, num_classes=4).load_state_dict(learner.network.state_dict())


@pytest.mark.parametrize(
    ("model", "train", "reason"),
    [
        ("ssd_tiny", {"box_loss": "giou"}, "fixes its box loss"),
        ("retinanet_tiny", {"neck": "spp"}, "decides its architecture"),
        ("retinanet_tiny", {"pretrained": True}, "no published weights"),
        ("retinanet_test_vit", {"pretrained": False}, "test_vit"),
        ("ssd_resnet81", {}, "timm has no resnet81"),
    ],
)
def test_what_a_detector_lacks_is_refused_with_the_reason(boxes, model, train, reason):
    with pytest.raises(InputError, match=reason):
        boxes.resolve(f"torchvision:{model}", train=train)
