import json

import numpy as np
import pytest
import yaml
from PIL import Image

from tests.data import exports
from tests.data.exports import edit, kinds, only, put
from yolotune.data.archive import pack


def labels(prepared):
    return [np.loadtxt(file, ndmin=2) for file in sorted(prepared.root.glob("labels/*/*.txt"))]


@pytest.mark.parametrize(
    ("export", "name"),
    [
        (exports.coco, "coco"),
        (exports.roboflow_coco, "coco"),
        (exports.roboflow_yolo, "yolo"),
        (exports.voc, "voc"),
        (exports.roboflow_voc, "voc"),
        (exports.cvat, "cvat"),
        (exports.cvat_darknet, "yolo"),
        (exports.cvat_ultralytics, "yolo"),
        (exports.visdrone, "visdrone"),
    ],
)
def test_every_format_gives_the_same_labels_packed_or_not(export, name, shapes, tmp_path, cache, check, prepare):
    export(shapes, tmp_path / "export")
    result, clean, other = check(tmp_path / "export"), prepare(shapes), prepare(tmp_path / "export")

    assert result.format == name
    assert other.dataset.splits == clean.dataset.splits
    for ours, theirs in zip(labels(clean), labels(other), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
    if name == "visdrone":
        assert only(result, "ignored-region").count == 24
    else:
        assert (result.classes, kinds(result)) == (exports.NAMES, kinds(check(shapes)))
    pack(str(tmp_path / "export"), tmp_path / "packed", cache=cache)
    assert prepare(tmp_path / "packed").dataset == other.dataset


@pytest.mark.parametrize(
    ("name", "classes", "counts"),
    [
        ("bccd-voc", 3, [(205, 2804), (87, 1137), (72, 945)]),
        ("bccd-yolo", 3, [(205, 2804), (87, 1137), (72, 945)]),
        ("chess-coco", 13, [(202, 2107), (58, 386), (29, 376)]),
        ("chess-roboflow", 13, [(210, 2583), (58, 386), (29, 376)]),
        ("flowers", 5, [(160, 160), (40, 40), (50, 50)]),
    ],
)
def test_real_datasets_have_their_known_counts(name, classes, counts, real, check):
    result = check(real / name)
    assert (len(result.classes), result.errors) == (classes, [])
    assert [(split.images, split.objects) for split in result.splits.values()] == counts


def test_real_blood_cells_are_one_dataset_as_voc_and_as_yolo(real, check):
    assert check(real / "bccd-voc").digest == check(real / "bccd-yolo").digest


@pytest.fixture
def coco(shapes, tmp_path):
    """Applies a change to each annotation file, and returns the folder."""
    exports.coco(shapes, tmp_path / "coco")

    def change(function):
        for file in (tmp_path / "coco/annotations").iterdir():
            function(document := json.loads(file.read_text()))
            file.write_text(json.dumps(document))
        return tmp_path / "coco"

    return change


def test_coco_polygons_and_keypoints_serve_each_task_after_packing(coco, tmp_path, cache, prepare):
    def add(document):
        document["categories"][0]["keypoints"] = ["nose", "left_eye", "right_eye"]
        for item in document["annotations"]:
            item["segmentation"] = [[0, 0, 16, 0, 16, 16], [32, 32, 48, 32, 48, 48]]
            item["keypoints"] = [8, 16, 2, 0, 0, 0, 32, 48, 1]

    folder = coco(add)
    pack(str(folder), tmp_path / "packed", cache=cache)
    pose, segment = prepare(folder), prepare(folder, task="segment")
    assert list(labels(pose)[0][0, 5:]) == [0.125, 0.25, 2, 0, 0, 0, 0.5, 0.75, 1]
    assert yaml.safe_load(pose.data.read_text())["flip_idx"] == [0, 2, 1]
    assert list(labels(segment)[0][0, 1:] * 64) == [0, 0, 16, 0, 16, 16, 32, 32, 48, 32, 48, 48, 32, 32, 16, 16]
    for task in ("pose", "segment", "detect"):
        assert prepare(tmp_path / "packed", task=task).dataset == prepare(folder, task=task).dataset


@pytest.mark.parametrize(
    ("part", "change", "kind", "severity"),
    [
        ("annotations", {"iscrowd": 1}, "ignored-region", "warning"),
        ("annotations", {"image_id": 99}, "orphan-label", "warning"),
        ("annotations", {"bbox": [40, 40, 40, 40]}, "outside", "warning"),
        ("annotations", {"category_id": 99}, "class-out-of-range", "error"),
        ("annotations", {"bbox": [1, 2]}, "malformed", "error"),
        ("annotations", {"bbox": [0.1, 0.1, 0.5, 0.5]}, "malformed", "error"),
        ("images", {"file_name": "gone.jpg"}, "orphan-label", "warning"),
        ("images", {"width": 128, "height": 128}, "picture-size", "warning"),
        ("images", {"width": 128}, "picture-size", "error"),
    ],
)
def test_odd_coco_entries_are_reported(part, change, kind, severity, coco, check):
    problem = only(check(coco(lambda document: document[part][0].update(change))), kind)
    assert (problem.severity, problem.count) == (severity, 3)
    assert problem.file.startswith("annotations/instances_")


def test_pixel_labels_refer_to_the_upright_picture(coco, check):
    folder = coco(lambda document: document["images"][0].update(width=64, height=32))
    exif = Image.Exif()
    exif[0x0112] = 6
    for picture in folder.glob("*2017/*0.jpg"):
        Image.open(picture).resize((32, 64)).save(picture, exif=exif)
    assert not check(folder).errors
    coco(lambda document: document["images"][0].update(width=32, height=64))
    assert "EXIF" in only(check(folder), "picture-size").message


def test_broken_json_and_xml_name_their_line(shapes, tmp_path, check):
    exports.voc(shapes, tmp_path / "voc")
    edit(tmp_path / "voc/Annotations/val_000001.xml", "</filename>", "</name>")
    edit(tmp_path / "voc/Annotations/val_000002.xml", "<xmin>", "<xmin>1,")
    problem = only(check(tmp_path / "voc"), "malformed")
    assert (problem.file, problem.line) == ("Annotations/val_000001.xml", 2)
    assert "val_000002.xml, line 3" in problem.message

    put(tmp_path / "cut/a.json", '{\n"images": [')
    assert only(check(tmp_path / "cut"), "malformed").line == 2


def test_turned_cvat_boxes_make_an_oriented_dataset(shapes, tmp_path, prepare):
    exports.cvat(shapes, tmp_path / "cvat")
    box = '<box label="disc" xtl="16" ytl="24" xbr="48" ybr="40" rotation="90"/>'
    edit(tmp_path / "cvat/annotations.xml", "</image>", f"{box}</image>")
    corners = labels(prepare(tmp_path / "cvat", task="obb"))[0][-1, 1:] * 64
    assert list(corners) == [40, 16, 40, 48, 24, 48, 24, 16]


def test_a_folder_of_something_else_is_reported(tmp_path, check):
    put(tmp_path / "notes/todo.txt", "label the pictures")
    assert kinds(check(tmp_path / "notes")) == ["unknown-format"]


def test_a_split_word_in_a_file_name_is_not_a_split(shapes, tmp_path, check):
    exports.roboflow_voc(shapes, tmp_path / "voc")
    for file in list((tmp_path / "voc/val").iterdir()):
        put(
            file.parent / ("xml" if file.suffix == ".xml" else "jpg") / f"{file.stem}_train{file.suffix}",
            file.read_bytes(),
        )
        file.unlink()
    assert check(tmp_path / "voc").splits == check(shapes).splits


def test_classes_that_differ_only_in_case_are_pointed_out(shapes, tmp_path, check):
    exports.voc(shapes, tmp_path / "voc")
    edit(tmp_path / "voc/Annotations/train_000000.xml", "disc", "Disc")
    assert "'Disc' and 'disc'" in only(check(tmp_path / "voc"), "similar-classes").message
