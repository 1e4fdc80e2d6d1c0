"""Our batches are stock's, bit for bit; painted on the device, they differ only by rounding."""

from functools import cache
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from tests.training.ultralytics.jobs import CHECKOUT
from tests.training.ultralytics.loading import batches, differing, open_pictures, our_loader, stock_loader
from yolotune.data.synthetic import make_dataset
from yolotune.training.ultralytics import device_painting, outlines

# isort: split
from ultralytics.data.augment import RandomPerspective
from ultralytics.data.utils import polygons2masks
from ultralytics.utils.ops import resample_segments

BOXED = ["detect", "segment", "pose", "obb"]
TURNED = {"degrees": 40.0, "shear": 8.0, "scale": 0.9, "translate": 0.4, "flipud": 0.5, "bgr": 0.3, "mosaic": 0.7}
SETTINGS = {
    "large": {"imgsz": 288, "flipud": 0.5},
    "small": {"imgsz": 64, "hsv_h": 0.9, "hsv_s": 0.0, "mask_ratio": 3},
    "turned": {"imgsz": 160, "hsv_h": 0.9, "hsv_s": 1.0, "hsv_v": 1.0, "overlap_mask": False} | TURNED,
    "mixed": {"imgsz": 128, "mixup": 0.4, "cutmix": 0.6, "copy_paste": 0.7, "perspective": 0.001, "mask_ratio": 2},
    "pasted": {"imgsz": 96, "copy_paste": 0.8, "copy_paste_mode": "mixup", "mosaic": 0.5, "mask_ratio": 1},
    "rect": {"imgsz": 160, "rect": True, "copy_paste": 0.9, "hsv_h": 0.0, "hsv_s": 0.0, "hsv_v": 0.0},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Noisy pictures of many shapes, so that a pixel out of place shows. One has no objects."""

    @cache
    def make(task, channels=3):
        folder = tmp_path_factory.mktemp(task)
        made = make_dataset(folder, task, train=14, val=3)
        rng = np.random.default_rng(0)
        for file in sorted(folder.rglob("*.jpg")):
            pixels = np.asarray(Image.open(file).resize(rng.integers(60, 240, 2).tolist()))
            Image.fromarray(pixels // 2 + rng.integers(0, 128, pixels.shape, np.uint8)).save(file, quality=95)
        if task != "classify":
            (folder / "labels/train/train_000003.txt").write_text("")
            made.write_text(yaml.safe_dump(yaml.safe_load(made.read_text()) | {"channels": channels}))
        return made

    return make


def both(data, task, settings, epochs=3, **options):
    ours = batches(our_loader(open_pictures(data, task), task, settings, **options), range(epochs))
    return ours, batches(stock_loader(data, task, settings), range(epochs))


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("task", BOXED)
def test_batches_equal_stock(data, task, name):
    assert not differing(*both(data(task), task, SETTINGS[name]))


@pytest.mark.parametrize("policy", ["randaugment", "autoaugment", "augmix", None])
def test_class_batches_equal_stock(data, policy):
    settings = {"imgsz": 64, "auto_augment": policy, "flipud": 0.5}
    assert not differing(*both(data("classify"), "classify", settings))


def test_grey_pictures_equal_stock(data):
    ours, stock = both(data("segment", channels=1), "segment", SETTINGS["mixed"] | {"flipud": 0.5})
    assert ours[0]["img"].shape[1] == 1
    assert not differing(ours, stock)


def test_polygons_in_a_detection_dataset_give_stock_boxes(data):
    assert not differing(*both(data("segment"), "detect", SETTINGS["turned"]))


def test_real_pictures_at_640_equal_stock():
    data = CHECKOUT.parent / "shared/datasets/bccd-yolo/data.yaml"
    if not data.exists():
        pytest.skip("needs the shared datasets")
    ours = list(islice(our_loader(open_pictures(data, "detect"), "detect", {"imgsz": 640}), 8))
    assert not differing(ours, list(islice(stock_loader(data, "detect", {"imgsz": 640}), 8)))


def test_tangled_outlines_give_stock_points_boxes_and_masks():
    rng = np.random.default_rng(0)
    for _ in range(40):
        corners = [rng.uniform(-60, 160, (count, 2)).astype(np.float32) for count in (3, 7, 40, 299, 300, 350)]
        corners += [np.float32([[0, 0], [96, 0], [96, 64], [0, 64]]), corners[1].round(-1).clip(0, 96)]
        points = outlines.resampled(corners, 300)
        assert np.array_equal(points, resample_segments(list(corners), 300))
        turn = cv2.getRotationMatrix2D((48, 32), rng.choice([0, rng.uniform(0, 360)]), rng.choice([1, 0.4, 3]))
        warp = np.vstack([turn, [0, 0, 1]]).astype(np.float32)
        boxes, moved = outlines.warped(points, warp, (96, 64), rotated=False)
        stock_boxes, stock_moved = RandomPerspective().apply_segments(points, warp, (96, 64))
        assert np.array_equal(boxes, stock_boxes)
        assert np.array_equal(moved, stock_moved)
        for ratio in (1, 2, 4, 5, 8):
            assert np.array_equal(outlines.masks(moved, (64, 96), ratio), polygons2masks((64, 96), moved, 1, ratio))


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize(("task", "channels"), [("segment", 3), ("detect", 1)])
def test_the_device_gives_stock_labels_and_pixels_within_rounding(data, task, channels, name):
    ours, stock = both(data(task, channels=channels), task, SETTINGS[name], epochs=2, augment_on_device=True)
    assert not differing(ours, stock, but=["img"])
    assert ours[0]["img"].dtype == torch.uint8
    errors = torch.cat([(a["img"].float() - b["img"]).flatten() for a, b in zip(ours, stock, strict=True)])
    assert errors.abs().mean() < 0.1  # OpenCV truncates most of a row, as we do, but rounds its last pixels
    assert (errors.abs() > 1).float().mean() < 0.002  # a tie that tips the hue by one step
    assert errors.abs().max() <= 12


@pytest.mark.parametrize(("task", "kind"), [("detect", torch.uint8), ("classify", torch.float32)])
def test_the_devices_work_stays_on_it_and_is_never_waited_for(data, task, kind):
    """A tensor on the meta device has no values to wait for, and cannot be mixed with the host's."""
    options = {"device": torch.device("meta"), "augment_on_device": True}
    pictures = next(iter(our_loader(open_pictures(data(task), task), task, {"imgsz": 64}, **options)))["img"]
    assert (pictures.device.type, pictures.shape, pictures.dtype) == ("meta", (4, 3, 64, 64), kind)


def test_a_batch_larger_than_the_device_paints_at_once_is_the_same(data, monkeypatch):
    whole, _ = both(data("detect"), "detect", SETTINGS["small"], epochs=1, augment_on_device=True)
    monkeypatch.setattr(device_painting, "_CHUNK", 3)
    chunked, _ = both(data("detect"), "detect", SETTINGS["small"], epochs=1, augment_on_device=True)
    assert not differing(chunked, whole, but=["img"])
    assert max((a["img"] != b["img"]).float().mean() for a, b in zip(chunked, whole, strict=True)) < 0.001


def test_pictures_past_the_bound_and_at_several_sizes_equal_stock(data, tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOTUNE_CACHE", str(tmp_path))
    monkeypatch.setenv("YOLOTUNE_CACHE_GB", "0.0002")
    pictures = open_pictures(data("detect"), "detect")
    for imgsz in (96, 64, 96):
        ours = batches(our_loader(pictures, "detect", {"imgsz": imgsz}), range(2))
        assert not differing(ours, batches(stock_loader(data("detect"), "detect", {"imgsz": imgsz}), range(2)))
    assert 0 < pictures._decoded["train", 96].kept < 14
