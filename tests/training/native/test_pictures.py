import numpy as np
import pytest
import torch
from PIL import Image

from yolotune.domain.dataset import Dataset
from yolotune.training.native.augmentation import Augmentation
from yolotune.training.native.networks import read_picture
from yolotune.training.native.pictures import Pictures


def test_a_picture_is_padded_stretched_or_kept_in_shape(tmp_path):
    Image.new("L", (80, 40), 255).save(file := tmp_path / "grey.png")
    assert read_picture(file, 32, "within").shape == (16, 32, 3)
    assert read_picture(file, 32, "stretch").all(axis=(1, 2)).tolist() == [True] * 32
    assert read_picture(file, 32, "pad").all(axis=(1, 2)).tolist() == [False] * 8 + [True] * 16 + [False] * 8


def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.full((40, 40), 100 * 256, np.uint16)).save(file := tmp_path / "deep.png")
    assert (read_picture(file, 32, "pad") == 100).all()


def test_turned_pictures_outlines_and_empty_pictures_are_read_in_ultralytics_order(tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder / "val").mkdir(parents=True)
    turned = Image.Exif()
    turned[0x0112] = 6
    rows = {"a": "1 0.5 0.5 0.2 0.4\n", "b": "0 0.1 0.2 0.5 0.1 0.3 0.6\n", "c": ""}
    for name, size, exif in [("a", (80, 40), turned), ("b", (80, 40), Image.Exif()), ("c", (40, 40), Image.Exif())]:
        Image.new("RGB", size).save(tmp_path / "images" / "val" / f"{name}.jpg", exif=exif)
        (tmp_path / "labels" / "val" / f"{name}.txt").write_text(rows[name])
    dataset = Dataset(digest="", task="detect", classes=["x", "y"], splits={}, val_objects=[])
    fitted = Pictures(tmp_path / "data.yaml", dataset, 1).fitted("val", 32, "within")
    assert [each.size for each in fitted.labels] == [(80, 40), (40, 40), (40, 80)]
    assert [each.shape[1:] for each in fitted.take(range(3), torch.device("cpu"))] == [(16, 32), (32, 32), (32, 16)]
    assert np.allclose(np.vstack([each.boxes for each in fitted.labels]), [[0.1, 0.1, 0.5, 0.6], [0.4, 0.3, 0.6, 0.7]])


@pytest.mark.parametrize("seed", range(8))
def test_a_box_follows_its_object(seed):
    picture = torch.zeros(3, 80, 120)
    picture[:, 30:50, 40:70] = 1
    torch.manual_seed(seed)
    moves = Augmentation(degrees=30, translate=0.1, scale=0.3, shear=10, fliplr=0.5, flipud=0.5)
    moved, boxes, seen = moves.with_boxes(picture, torch.tensor([[40 / 120, 30 / 80, 70 / 120, 50 / 80]]))
    white = torch.argwhere(moved[0] > 0.6).flip(1)
    assert seen.all()
    assert torch.cat([white.amin(0), white.amax(0) + 1]).tolist() == pytest.approx(boxes[0].tolist(), abs=1.6)


def test_a_turn_keeps_a_wide_pictures_angles():
    picture = torch.zeros(3, 80, 160)
    picture[:, 30:50, 70:90] = 1
    torch.manual_seed(0)
    _, ((left, top, right, bottom),), _ = Augmentation(degrees=45).with_boxes(
        picture, torch.tensor([[70 / 160, 30 / 80, 90 / 160, 50 / 80]])
    )
    assert float(right - left) == pytest.approx(float(bottom - top))
    assert right - left > 20
