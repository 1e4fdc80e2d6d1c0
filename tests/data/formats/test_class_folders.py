import pytest

from tests.data.exports import only, put
from yolotune.data.synthetic import make_dataset


@pytest.fixture
def folders(tmp_path):
    return make_dataset(tmp_path / "outer/data", "classify", train=9, val=3)


@pytest.mark.parametrize(("train", "val"), [("Training", "Valid"), ("seg_train/seg_train", "seg_val/seg_val")])
def test_splits_are_known_by_their_words(train, val, folders, check):
    clean = check(folders)
    for old, new in (("train", train), ("val", val)):
        (folders / new).parent.mkdir(exist_ok=True)
        (folders / old).rename(folders / new)
    put(folders.parent / "README.md", "Shapes")
    assert check(folders.parent) == clean


def test_a_class_may_be_called_train(folders, check):
    (folders / "train/triangle").rename(folders / "train/train")
    result = check(folders / "train")
    assert (result.classes, result.test_origin) == (["disc", "square", "train"], "made")


def test_a_picture_in_no_class_folder_is_reported(folders, check):
    next(folders.glob("train/disc/*")).rename(folders / "train/loose.jpg")
    assert only(check(folders), "unlabelled-picture").file == "train/loose.jpg"
