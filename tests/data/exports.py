"""Writes a generated YOLO dataset again as other tools export it."""

import json
import shutil

NAMES = ["disc", "square", "triangle"]
SPLITS = ("train", "val", "test")
SIZE = 64


def kinds(result):
    """Less the warning that every tiny dataset gets."""
    return [problem.kind for problem in result.problems if problem.kind != "small-val"]


def only(result, kind):
    (problem,) = (problem for problem in result.problems if problem.kind == kind)
    return problem


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def pictures(source, split):
    """Each picture, with the class, left, top, right and bottom of its boxes."""
    for picture in sorted((source / "images" / split).iterdir()):
        rows = [map(float, row.split()) for row in (source / "labels" / split / f"{picture.stem}.txt").open()]
        edges = [(c, x - w / 2, y - h / 2, x + w / 2, y + h / 2) for c, x, y, w, h in rows]
        yield picture, [(int(c), *(edge * SIZE for edge in box)) for c, *box in edges]


def coco_document(source, split):
    document = {"images": [], "annotations": []}
    document["categories"] = [{"id": 10 * index + 1, "name": name} for index, name in enumerate(NAMES)]
    for number, (picture, boxes) in enumerate(pictures(source, split)):
        document["images"].append({"id": number, "file_name": picture.name, "width": SIZE, "height": SIZE})
        for label, left, top, right, bottom in boxes:
            box = [left, top, right - left, bottom - top]
            document["annotations"].append({"id": 7, "image_id": number, "category_id": 10 * label + 1, "bbox": box})
    return document


def coco(source, target):
    for split in SPLITS:
        shutil.copytree(source / "images" / split, target / f"{split}2017")
        put(target / "annotations" / f"instances_{split}2017.json", json.dumps(coco_document(source, split)))


def roboflow_coco(source, target):
    for split, folder in zip(SPLITS, ("train", "valid", "test"), strict=True):
        shutil.copytree(source / "images" / split, target / folder)
        document = coco_document(source, split)
        for category in document["categories"]:
            category["supercategory"] = "shapes"
        document["categories"].append({"id": 0, "name": "shapes", "supercategory": "none"})
        put(target / folder / "_annotations.coco.json", json.dumps(document))


def roboflow_yolo(source, target):
    for split, folder in zip(SPLITS, ("train", "valid", "test"), strict=True):
        for kind in ("images", "labels"):
            shutil.copytree(source / kind / split, target / folder / kind)
    put(target / "data.yaml", f"train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: {NAMES}")


def _voc_xml(picture, boxes):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = [f"<object><name>{NAMES[c]}</name><bndbox>{edges.format(*box)}</bndbox></object>\n" for c, *box in boxes]
    size = f"<size><width>{SIZE}</width><height>{SIZE}</height></size>"
    return f"<annotation>\n<filename>{picture.name}</filename>{size}\n{''.join(objects)}</annotation>\n"


def voc(source, target):
    for split in SPLITS:
        shutil.copytree(source / "images" / split, target / "JPEGImages", dirs_exist_ok=True)
        put(target / f"ImageSets/Main/{split}.txt", "".join(f"{p.stem}\r\n" for p, _ in pictures(source, split)))
        for picture, boxes in pictures(source, split):
            put(target / "Annotations" / f"{picture.stem}.xml", _voc_xml(picture, boxes))


def roboflow_voc(source, target):
    for split in SPLITS:
        shutil.copytree(source / "images" / split, target / split)
        for picture, boxes in pictures(source, split):
            put(target / split / f"{picture.stem}.xml", _voc_xml(picture, boxes))


def cvat(source, target):
    lines = [f"<meta><project><labels>{''.join(f'<label><name>{n}</name></label>' for n in NAMES)}</labels></project>"]
    lines.append("</meta>")
    for split, subset in zip(SPLITS, ("Train", "Validation", "Test"), strict=True):
        shutil.copytree(source / "images" / split, target / "images" / subset)
        for picture, boxes in pictures(source, split):
            lines.append(f'<image name="{picture.name}" subset="{subset}" width="{SIZE}" height="{SIZE}">')
            lines += ['<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(NAMES[c], *b) for c, *b in boxes]
            lines.append("</image>")
    put(target / "annotations.xml", "\n".join(["<annotations>", *lines, "</annotations>"]))


def cvat_darknet(source, target):
    put(target / "obj.names", "\n".join(NAMES))
    put(target / "obj.data", "classes = 3\ntrain = data/train.txt\nnames = data/obj.names\n")
    for split in SPLITS:
        for kind in ("images", "labels"):
            shutil.copytree(source / kind / split, target / f"obj_{split}_data", dirs_exist_ok=True)
        put(target / f"{split}.txt", "".join(f"data/obj_{split}_data/{p.name}\n" for p, _ in pictures(source, split)))


def cvat_ultralytics(source, target):
    shutil.copytree(source, target)
    put(target / "data.yaml", f"path: .\nTrain: Train.txt\nValidation: Val.txt\nTest: Test.txt\nnames: {NAMES}")
    for split in SPLITS:
        put(
            target / f"{split.title()}.txt",
            "".join(f"data/images/{split}/{p.name}\n" for p, _ in pictures(source, split)),
        )


def visdrone(source, target):
    for split, name in zip(SPLITS, ("train", "val", "test-dev"), strict=True):
        home = target / f"VisDrone2019-DET-{name}"
        shutil.copytree(source / "images" / split, home / "images")
        for picture, boxes in pictures(source, split):
            rows = [f"{x:f},{y:f},{x2 - x:f},{y2 - y:f},1,{c + 1},0,0,\n" for c, x, y, x2, y2 in boxes]
            put(home / "annotations" / f"{picture.stem}.txt", "".join(["0,0,3,3,0,0,0,0\n1,1,9,9,1,11,0,0\n", *rows]))
