import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from tests.data.exports import kinds, only, put
from yolotune.data import twins
from yolotune.data.synthetic import make_dataset

BOXES = np.array([(0, 0.2, 0.3), (1, 0.7, 0.25), (2, 0.5, 0.5), (0, 0.3, 0.75), (1, 0.8, 0.6), (1, 0.55, 0.8)])


def scene(seed=0):
    noise = np.random.default_rng(seed).integers(30, 200, (12, 12, 3), np.uint8)
    return Image.fromarray(noise).resize((128, 128), Image.Resampling.BICUBIC)


def add(folder, split, name, picture, boxes):
    picture.save(folder / f"images/{split}/{name}.jpg", quality=70)
    put(folder / f"labels/{split}/{name}.txt", "".join(f"{c:g} {x} {y} 0.1 0.1\n" for c, x, y in boxes))


def warp(picture, boxes, zoom, shear, shift):
    affine = np.array([[zoom, shear, shift], [0, zoom, 0], [0, 0, 1]])
    inverse = (np.linalg.inv(affine)[:2] * (1, 1, 128)).ravel().tolist()
    moved = picture.transform(picture.size, Image.Transform.AFFINE, inverse, Image.Resampling.BILINEAR)
    return moved, [(c, *(affine @ (x, y, 1))[:2]) for c, x, y in boxes]


@pytest.mark.parametrize(
    ("count", "copy"),
    [
        pytest.param(2, lambda p, b: (p.resize((200, 90)), b), id="resized"),
        pytest.param(2, lambda p, b: (ImageEnhance.Brightness(p).enhance(0.7), b), id="darker"),
        pytest.param(2, lambda p, b: (ImageOps.mirror(p), [(c, 1 - x, y) for c, x, y in b]), id="flipped"),
        pytest.param(2, lambda p, b: (p.rotate(90), [(c, y, 1 - x) for c, x, y in b]), id="quarter turn"),
        pytest.param(2, lambda p, b: warp(p, b, 1, 0, 0.015), id="next frame"),
        pytest.param(6, lambda p, b: warp(p, b, 1.15, 0.1, -0.1), id="cropped and sheared"),
    ],
)
def test_a_changed_copy_in_validation_is_leakage(count, copy, shapes, check):
    add(shapes, "train", "photo", scene(), BOXES[:count])
    add(shapes, "val", "other", *copy(scene(), BOXES[:count]))
    problem = only(check(shapes), "leakage")
    assert problem.file == "images/val/other.jpg"
    assert "images/train/photo.jpg" in problem.message and "1 of the 4 validation" in problem.message


def test_the_same_labels_on_another_picture_are_not_leakage(shapes, check):
    add(shapes, "train", "one", scene(1), BOXES)
    add(shapes, "val", "other", scene(2), BOXES)
    assert "leakage" not in kinds(check(shapes))


def test_a_fixed_camera_with_other_objects_is_not_leakage(shapes, check):
    for split, (label, x, y) in zip(("train", "val", "test"), BOXES, strict=False):
        picture = scene()
        ImageDraw.Draw(picture).circle((x * 128, y * 128), 1, "white")
        add(shapes, split, "camera", picture, [(label, x, y)])
    assert "leakage" not in kinds(check(shapes))


def test_copies_are_known_by_their_roboflow_names(shapes, check):
    add(shapes, "train", "IMG_1_jpg.rf.0a1b", scene(), BOXES[:1])
    add(shapes, "test", "IMG_1_jpg.rf.9f8e", scene().rotate(30), BOXES[:1])
    add(shapes, "val", "IMG_1_jpg.rf.5d5d", scene(1), BOXES[:1])  # another upload with the same name
    assert "1 of the 4 test" in only(check(shapes), "leakage").message


def test_copies_are_found_without_comparing_every_pair(tmp_path, check, monkeypatch):
    monkeypatch.setattr(twins, "_ALL_PAIRS", 0)
    monkeypatch.setattr(twins, "_LEAF", 16)
    folder = make_dataset(tmp_path / "data", "classify", train=300, val=3)
    for picture in sorted(folder.glob("train/disc/*"))[:40]:
        ImageOps.mirror(Image.open(picture)).save(folder / "val/disc" / picture.name, quality=60)
    assert "40 of the 43 validation" in only(check(folder), "leakage").message


def test_real_blood_smears_leak_only_the_field_that_was_photographed_twice(real, check):
    problem = only(check(real / "bccd-yolo"), "leakage")
    assert problem.file.endswith("00037.jpg") and "00038.jpg" in problem.message and "1 of the 87" in problem.message


def test_real_augmented_copies_stay_together_in_made_splits(real, tmp_path, prepare):
    shutil.copytree(real / "chess-roboflow/train", tmp_path / "chess")
    root = prepare(tmp_path / "chess").root
    places = {(path.resolve().name.partition(".rf.")[0], path.parent.name) for path in root.glob("images/*/*")}
    assert len(places) == 70


@pytest.mark.parametrize("name", ["frame_{:06d}", "clip_mp4-{}_jpg.rf.0a1b"])
def test_the_next_frame_is_leakage_though_its_objects_have_moved(name, shapes, check):
    add(shapes, "train", name.format(9), scene(), BOXES[:1])
    add(shapes, "val", name.format(10), warp(scene(), [], 1, 0, 0.06)[0], BOXES[3:4])
    add(shapes, "test", name.format(500), scene().resize((99, 99)), [(0, 0.8, 0.8)])
    assert "1 of the 4 validation" in only(check(shapes), "leakage").message


def test_the_demo_dataset_has_no_leakage(tmp_path, check):
    assert "leakage" not in kinds(check(make_dataset(tmp_path / "demo", "detect", train=160, val=48, test=96)))
