"""However a dataset's text is damaged, its check reports problems, and one that passes can be laid out and sent."""

import json
import math
import shutil
from random import Random

import pytest

from tests.data import exports
from tests.fuzzing import damaged_text, damaged_value, rounds
from yolotune.data.archive import pack
from yolotune.data.summary import Check
from yolotune.data.synthetic import make_dataset
from yolotune.data.unpack import unpack


def yolo(task):
    return lambda source, target: make_dataset(target, task, train=3, val=2)


def coco_with_every_shape(source, target):
    exports.coco(source, target)
    document = exports.coco_document(source, "train")
    shapes = [[[5, 5, 30, 5, 30, 30], [40, 40, 50, 40, 50, 50]], {"size": [64, 64], "counts": [70, 9, 55, 9, 3953]}]
    for number, annotation in enumerate(document["annotations"]):
        annotation |= {"segmentation": shapes[number % 2], "keypoints": [9, 9, 2, 20, 9, 1], "iscrowd": 0}
        annotation["attributes"] = {"rotation": 10}
    document["categories"][0]["keypoints"] = ["left", "right"]
    exports.put(target / "annotations/instances_train2017.json", json.dumps(document))


def cvat_with_every_shape(source, target):
    exports.cvat(source, target)
    shapes = (
        '<polygon label="disc" points="5,5;30,5;30,30"/><box label="disc" xtl="5" ytl="5" xbr="20" ybr="30" '
        'rotation="10"/><mask label="disc" left="3" top="3" width="4" height="4" rle="1, 14, 1"/></image>'
    )
    exports.edit(target / "annotations.xml", "</image>", shapes)


def voc_with_turned_boxes(source, target):
    exports.voc(source, target)
    turn = "<attributes><attribute><name>rotation</name><value>10</value></attribute></attributes></object>"
    for file in target.glob("Annotations/*"):
        exports.edit(file, "</object>", turn)


def packed(source, target):
    exports.visdrone(source, target.with_name("unpacked"))
    pack(str(target.with_name("unpacked")), target.with_name("packed"), cache=target.with_name("packing"))
    shutil.copytree(unpack(target.with_name("packed"), target.with_name("packing")), target)


WRITERS = {f"yolo_{task}": yolo(task) for task in ("segment", "pose")} | {
    writer.__name__: writer
    for writer in (
        *(exports.cvat_darknet, exports.cvat_ultralytics, exports.visdrone, exports.roboflow_coco),
        *(coco_with_every_shape, cvat_with_every_shape, voc_with_turned_boxes, packed),
    )
}


def damaged(file, random):
    text = file.read_text()
    if file.suffix in (".json", ".jsonl") and random.random() < 0.8:
        lines = text.splitlines()
        at = random.choice([0, random.randrange(len(lines))])
        lines[at] = json.dumps(damaged_value(json.loads(lines[at]), random))
        return "\n".join(lines)
    return damaged_text(text, random)


@rounds(12, 250)
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_damage_is_a_reported_problem_or_harmless(name, seeds, tmp_path, check, prepare, cache):
    data = tmp_path / "data"
    WRITERS[name](make_dataset(tmp_path / "source", "detect", train=3, val=2, test=1).parent, data)
    assert not check(data).errors
    files = sorted(path for path in data.rglob("*") if path.is_file() and path.suffix != ".jpg")
    faults = []
    for seed in seeds:
        random = Random(f"{name} {seed}")
        kind = random.choice(sorted({file.suffix for file in files}))
        file = random.choice([file for file in files if file.suffix == kind])
        whole, task = file.read_bytes(), random.choice([None, None, None, "detect", "segment", "pose", "obb"])
        file.write_text(damaged(file, random))
        try:
            found = check(data, task=task, sheet=tmp_path / "sheet.jpg")
            assert Check.model_validate_json(found.model_dump_json()) == found
            assert all(len(problem.message) < 1500 for problem in found.problems), "a message has no end"
            if not found.errors:
                pack(str(data), tmp_path / "sent", cache=cache)
                assert check(tmp_path / "sent", task=task).digest == found.digest, "it differs once sent"
                for labels in prepare(data, task=task).root.glob("labels/**/*.txt"):
                    assert all(math.isfinite(float(word)) for word in labels.read_text().split())
        except Exception as error:
            faults.append((seed, error))
        file.write_bytes(whole)
    if faults:
        raise ExceptionGroup(f"seeds {[seed for seed, _ in faults]}", [error for _, error in faults])


@pytest.mark.parametrize(
    ("name", "file", "old", "new"),
    [
        ("yolo_pose", "labels/train/train_000000.txt", " 2\n", " 1e39\n"),
        ("yolo_pose", "data.yaml", "names:", "kpt_oks_sigmas: [nan, 1, 1]\nnames:"),
        ("voc_with_turned_boxes", "Annotations/train_000000.xml", "<value>10", "<value>inf"),
        ("cvat_with_every_shape", "annotations.xml", 'left="3"', 'left="1e308"'),
        ("packed", "yolotune-dataset.jsonl", '"ignored": [[0.0', '"ignored": [[1e999'),
    ],
)
def test_a_number_too_large_to_train_on_is_an_error(name, file, old, new, shapes, tmp_path, check):
    WRITERS[name](shapes, tmp_path / "data")
    exports.edit(tmp_path / "data" / file, old, new)
    assert check(tmp_path / "data").errors
