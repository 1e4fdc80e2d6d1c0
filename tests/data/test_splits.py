import shutil

import numpy as np
import pytest
from PIL import Image

from tests.data.exports import edit, kinds, only, put
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError


def members(prepared, split):
    return {path.resolve().stem for path in prepared.root.rglob("*.jpg") if path.parts[-3:].count(split)}


def sizes(dataset):
    return [size.images for size in dataset.splits.values()]


@pytest.fixture
def unsplit(tmp_path):
    return make_dataset(tmp_path / "data", "detect", train=100, val=0).parent


def test_made_splits_are_stratified_and_seeded(unsplit, check, prepare):
    for number, file in enumerate(sorted(unsplit.glob("labels/train/*"))):
        file.write_text(f"{(number < 25) + (number < 6)} 0.5 0.5 0.3 0.3\n")
    result = check(unsplit)
    assert (sizes(result), result.test_origin) == ([64, 16, 20], "made")
    assert [split.per_class for split in result.splits.values()] == [[48, 12, 4], [12, 3, 1], [15, 4, 1]]
    assert members(prepare(unsplit), "val") != members(prepare(unsplit, seed=1), "val")
    assert prepare(unsplit).stock is None


def test_copies_stay_in_one_split(unsplit, prepare):
    for file in list(unsplit.glob("*/train/*")):
        shutil.copy(file, file.with_stem(f"{file.stem}b"))
    prepared = prepare(unsplit)
    val = members(prepared, "val")
    assert len(val) == 32 and len({name.removesuffix("b") for name in val}) == 16


def test_groups_stay_in_one_split(unsplit, prepare):
    prepared = prepare(unsplit, group_by=r"_(\d{5})\d\.")
    groups = [{name[:-1] for name in members(prepared, split)} for split in ("train", "val", "test")]
    assert [len(group) for group in groups] == [6, 2, 2]


@pytest.mark.parametrize(
    ("pattern", "words"), [("patient", "does not match images/"), ("(", "not a regular"), ("train", "Three splits")]
)
def test_a_useless_group_pattern_is_refused(pattern, words, unsplit, prepare):
    with pytest.raises(InputError, match=words):
        prepare(unsplit, group_by=pattern)


def test_a_group_in_two_given_splits_is_leakage(shapes, check):
    result = check(shapes, group_by=r"(\d)\.jpg")
    assert kinds(result).count("leakage") == 3 and sizes(result) == [6, 3, 3]


def test_one_video_is_cut_into_runs_and_its_leakage_reported(tmp_path, check):
    ground = Image.fromarray(np.random.default_rng(0).integers(0, 255, (12, 40), np.uint8)).resize((420, 128))
    for frame in range(100):
        put(tmp_path / f"video/{frame:03d}.txt", "0 0.5 0.5 0.3 0.3")
        ground.crop((frame, 0, frame + 128, 128)).save(tmp_path / f"video/{frame:03d}.jpg")
    result = check(tmp_path / "video")
    assert sizes(result) == [64, 16, 20] and "leakage" in kinds(result)


@pytest.mark.parametrize(("val", "expected", "origin"), [(90, [6, 60, 30], "held out of val"), (89, [6, 89], None)])
def test_a_third_of_a_large_validation_split_is_held_out(val, expected, origin, tmp_path, prepare):
    data = make_dataset(tmp_path / "data", "classify", train=6, val=val)
    prepared = prepare(data)
    assert (sizes(prepared.dataset), prepared.dataset.test_origin, prepared.stock) == (expected, origin, data)
    assert members(prepared, "train") == {path.stem for path in data.glob("train/*/*")}
    assert prepared.dataset.val_objects[0] == (20 if origin else 30)


def test_training_pictures_stay_put_when_only_a_test_split_is_given(shapes, check):
    edit(shapes / "data.yaml", "val: images/val\n", "")
    result = check(shapes)
    assert sizes(result) == [6, 3] and only(result, "no-val")


def test_validation_pictures_are_no_test(shapes, check):
    edit(shapes / "data.yaml", "images/test", "images/val")
    assert check(shapes).test_origin is None
