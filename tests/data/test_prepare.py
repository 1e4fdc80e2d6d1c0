import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from tests.data.exports import put
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError


@pytest.fixture
def load(tmp_path, monkeypatch):
    """The pictures and labels that stock Ultralytics takes from a split, in its order."""
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    from ultralytics.cfg import get_cfg
    from ultralytics.data import ClassificationDataset, YOLODataset, utils

    monkeypatch.setattr(utils, "check_font", lambda font: None)

    def load(data, task, split="train"):
        if task == "classify":
            dataset = ClassificationDataset(utils.check_cls_dataset(data)[split], get_cfg())
            return [(dataset.imread(file), label) for file, label, *_ in dataset.samples]
        description = utils.check_det_dataset(data, autodownload=False)
        dataset = YOLODataset(img_path=description[split], data=description, task=task, imgsz=64, augment=False)
        labels = [{key: value for key, value in label.items() if key != "im_file"} for label in dataset.labels]
        return [(dataset.load_image(index)[0], label) for index, label in enumerate(labels)]

    return load


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        *((task, task) for task in ("detect", "segment", "pose", "obb", "classify")),
        ("segment", "detect"),
        ("pose", "detect"),
    ],
)
def test_ultralytics_loads_the_same_from_the_layout_as_from_the_original(labels, task, tmp_path, prepare, load):
    data = make_dataset(folder := tmp_path / "data", labels, train=12, val=3)
    for file in folder.glob("labels/train/*[13579].txt"):  # Ultralytics reorders a file that repeats a row
        file.write_text(file.read_text() * 2)
    first, second, third, *_ = sorted(folder.rglob("train_*.jpg"))
    first.write_bytes(first.read_bytes() + b"\0")  # Ultralytics would save this one again
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(second).resize((64, 40)).save(second, exif=exif)
    for file in list(folder.rglob(f"{third.stem}.*")):
        put(file.parent / "train" / f"é a{file.suffix}", file.read_bytes())
    before = snapshot(folder)

    prepared = prepare(data, task=task)
    ours = load(prepared.data, task)
    assert snapshot(folder) == before
    assert prepared.stock == data and len(ours) == 13
    np.testing.assert_equal(ours, load(data, task))


def test_classes_keep_their_numbers_in_a_split_that_lacks_one(tmp_path, prepare, load):
    data = make_dataset(tmp_path / "data", "classify", train=3, val=3)
    shutil.rmtree(data / "val/disc")
    (data / "val/square").rename(data / "val/Square")
    exported = prepare(data).export(tmp_path / "out")
    assert [label for _, label in load(exported, "classify", "val")] == [1, 2]


def test_an_export_needs_neither_the_cache_nor_the_source(tmp_path, cache, prepare, load):
    prepared = prepare(make_dataset(tmp_path / "data", "pose", train=25, val=0))
    expected = load(prepared.data, "pose", "test")
    assert prepared.export(tmp_path / "out") == prepared.export(tmp_path / "out") == tmp_path / "out/data.yaml"
    with pytest.raises(InputError, match="already holds"):
        prepared.export(tmp_path / "data")
    shutil.rmtree(cache)
    shutil.rmtree(tmp_path / "data")
    np.testing.assert_equal(load((tmp_path / "out").rename(tmp_path / "moved") / "data.yaml", "pose", "test"), expected)
    assert prepare(tmp_path / "moved").dataset.digest == prepared.dataset.digest


def test_editing_an_export_leaves_the_users_pictures_alone(shapes, tmp_path, prepare):
    before = snapshot(shapes)
    pictures = list(prepare(shapes).export(tmp_path / "out").parent.rglob("*.jpg"))
    for picture in pictures:
        picture.write_bytes(b"edited")
    assert len(pictures) == 12 and snapshot(shapes) == before


def test_stock_is_not_offered_where_it_would_train_on_other_labels(shapes, prepare):
    put(shapes / "labels/train/train_000000.txt", "0 0.5 0.5 0 0.1")
    assert prepare(shapes).stock is None


def test_a_copy_elsewhere_is_the_same_dataset_with_its_own_links(shapes, tmp_path, prepare, monkeypatch):
    first = prepare(shapes)
    shapes.rename(tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    second = prepare("moved/data.yaml")
    assert second.dataset == first.dataset
    assert all(path.exists() for path in second.root.rglob("*.jpg"))


def test_jobs_at_once_share_one_whole_layout(shapes, cache, prepare):
    def job(_):
        prepared = prepare(shapes)
        return prepared.root, len(list(prepared.root.rglob("*.*")))

    with ThreadPoolExecutor(4) as pool:
        ((root, files),) = set(pool.map(job, range(4)))
    assert files == 25
    shutil.rmtree(root)
    assert job(0) == (root, 25)


def test_the_data_package_imports_no_training_library():
    code = (
        "import sys, yolotune.data.prepare, yolotune.data.check, yolotune.data.archive, yolotune.data.named as named;"
        "assert 'coco8.yaml' in named.bundled_descriptions();"
        "assert not {'torch', 'ultralytics', 'ray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
