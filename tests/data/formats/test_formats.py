import json
import re
import shutil

import cv2
import numpy as np
import pytest
import yaml
from faster_coco_eval.core import mask as coco_masks
from PIL import Image

from tests.data import exports
from tests.data.exports import edit, kinds, only, put
from yolotune.data.archive import pack
from yolotune.data.synthetic import make_dataset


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
        assert only(result, "ignored-region").count == only(result, "unused-shape").count == 12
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
    assert kinds(check(tmp_path / "notes")) == ["no-pictures"]
    Image.new("RGB", (16, 16)).save(tmp_path / "notes/a.png")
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


def ring_and_dot():
    mask = np.zeros((64, 64), np.uint8)
    mask[5:40, 10:30], mask[15:25, 15:25], mask[34:44, 40:60] = 1, 0, 1
    return mask


def runs_of(flat):
    return np.diff([0, *np.flatnonzero(np.diff(flat, prepend=0)), len(flat)]).tolist()


@pytest.mark.parametrize("form", ["compressed", "coco from cvat", "cvat"])
def test_a_run_length_mask_trains_as_that_mask(form, coco, shapes, tmp_path, prepare):
    mask = ring_and_dot()
    if form == "cvat":
        exports.cvat(shapes, folder := tmp_path / "cvat")
        runs = ", ".join(map(str, runs_of(mask[5:44, 10:60].ravel())))
        shape = f'<mask label="disc" rle="{runs}" left="10" top="5" width="50" height="39"/>'
        put(folder / "annotations.xml", re.sub("<box.*", shape, (folder / "annotations.xml").read_text()))
    else:
        entry = {"segmentation": {"size": [64, 64], "counts": runs_of(mask.T.ravel())}}
        if form == "compressed":
            entry["segmentation"]["counts"] = coco_masks.encode(np.asfortranarray(mask))["counts"].decode()
        else:
            entry |= {"iscrowd": 1, "attributes": {"occluded": False}}
        folder = coco(lambda document: [item.update(entry) for item in document["annotations"]])
    outline = labels(prepare(folder, task="segment"))[0][0, 1:].reshape(-1, 2) * 64
    drawn = cv2.fillPoly(np.zeros_like(mask), [outline.astype(np.int32)], 1)
    assert drawn[mask == 1].all()
    assert (drawn != mask).sum() < 20  # the line that links the parts


def test_a_mask_whose_runs_do_not_fill_it_is_an_error(coco, check):
    folder = coco(lambda document: document["annotations"][0].update(segmentation={"size": [64, 64], "counts": [9, 9]}))
    assert "runs that add up" in only(check(folder), "malformed").message


def test_visdrone_regions_leave_nothing_to_detect_and_no_object_that_they_mostly_cover(
    shapes, tmp_path, check, prepare
):
    exports.visdrone(shapes, tmp_path / "drone")
    regions = "0,0,20,40,0,0,0,0\n20,0,20,40,0,0,0,0\n"
    objects = "10,24,20,24,1,4,0,0\n32,0,24,16,1,5,0,0\n"  # each region has a third of the first
    file = put(tmp_path / "drone/VisDrone2019-DET-val/annotations/val_000000.txt", regions + objects)
    assert only(check(tmp_path / "drone"), "ignored-object").line == 3
    prepared = prepare(tmp_path / "drone")
    assert list(np.loadtxt(min(prepared.root.glob("labels/val/*")), ndmin=2)[:, 0]) == [4]
    ours, original = (
        np.asarray(Image.open(min(root.glob("images/val/*.jpg"))), int) for root in (prepared.root, shapes)
    )
    expected = original.copy()
    expected[:40, :32] = expected[16:40, :40] = 114
    assert np.abs(ours - expected).max() < 6
    edit(file, "0,0,20,40", "0,1,20,39")
    assert prepare(tmp_path / "drone").dataset.digest != prepared.dataset.digest


@pytest.mark.parametrize(
    ("place", "line"),
    [
        ("{}.txt", "JPEGImages/{0}.jpg Annotations/{0}.xml"),
        ("splits/{}.txt", "C:\\x\\{}.JPG"),
        ("ImageSets/{}.txt", "{}"),
    ],
)
@pytest.mark.parametrize("form", ["voc", "yolo"])
def test_split_lists_are_kept_to_wherever_they_lie(form, place, line, shapes, tmp_path, check):
    exports.voc(shapes, folder := tmp_path / "data")
    if form == "yolo":
        shutil.rmtree(folder / "Annotations")
        place = place if "/" in place else f"lists/{place}"
        for file in shapes.glob("labels/*/*"):
            put(folder / "labels" / file.name, file.read_bytes())
    for file in list(folder.glob("ImageSets/Main/*")):
        put(folder / place.format(file.stem), "\n".join(map(line.format, file.read_text().split())))
        file.unlink()
    result = check(folder)
    assert (result.splits, result.test_origin) == (check(shapes).splits, "given")


def test_labels_of_a_deleted_picture_never_land_on_another(shapes, tmp_path, check):
    exports.voc(shapes, tmp_path / "voc")
    put(tmp_path / "voc/Annotations/z.xml", (tmp_path / "voc/Annotations/val_000000.xml").read_bytes())
    assert only(check(tmp_path / "voc"), "ambiguous").file == "Annotations/z.xml"

    entry = '<image name="{}"><box label="a" xtl="1" ytl="1" xbr="9" ybr="9"/></image>'
    for name in ("one/1.jpg", "two/2.jpg"):
        put(tmp_path / "cvat/images" / name, (shapes / "images/val/val_000000.jpg").read_bytes())
    put(tmp_path / "cvat/a.xml", f"<annotations>{entry.format('two/1.jpg')}{entry.format('two/2.jpg')}</annotations>")
    assert "two/1.jpg" in only(check(tmp_path / "cvat"), "orphan-label").message


def test_a_turned_box_in_cvats_voc_is_turned(shapes, tmp_path, prepare):
    exports.voc(shapes, tmp_path / "voc")
    box = "<bndbox><xmin>16</xmin><ymin>24</ymin><xmax>48</xmax><ymax>40</ymax></bndbox>"
    turn = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    item = f"<object><name>disc</name>{box}{turn}</object>"
    edit(tmp_path / "voc/Annotations/test_000000.xml", "</annotation>", f"{item}</annotation>")
    assert list(labels(prepare(tmp_path / "voc"))[0][-1, 1:] * 64) == [32, 32, 16, 32]


@pytest.mark.parametrize(
    ("folders", "beside"),
    [(("train", "valid"), "_classes.csv"), (("img", "mask"), "notes.md"), (("north", "south"), "a.json")],
)
def test_folders_that_are_not_classes_are_not_taken_for_them(folders, beside, shapes, tmp_path, check):
    for folder in folders:
        put(tmp_path / "data" / folder / "a.jpg", (shapes / "images/val/val_000000.jpg").read_bytes())
        put(tmp_path / "data" / folder / beside, '{"shapes": []}')
    assert kinds(check(tmp_path / "data")) == ["unknown-format"]


def test_unlabelled_pictures_and_stray_files_make_no_class(tmp_path, check):
    folder = make_dataset(tmp_path / "data", "classify", train=6, val=3)
    put(folder / "train/no_label/a.jpg", (folder / "val/disc/val_000000.jpg").read_bytes())
    put(folder / "notes.json", '{"by": "Zoé"}'.encode("cp1252"))
    result = check(folder)
    assert (result.classes, kinds(result)) == (exports.NAMES, ["unlabelled-picture"])
