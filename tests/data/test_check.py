import os
import shutil

import pytest
from PIL import Image, ImageOps

from tests.data.exports import kinds, only, put
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError

LABEL = "labels/train/train_000002.txt"
GOOD = "0 0.5 0.5 0.2 0.2\n"


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb", "classify"])
def test_generated_data_has_its_own_task_and_no_problems(task, tmp_path, check):
    result = check(
        make_dataset(tmp_path / "data", task, train=150, val=50, test=30), imgsz=64, sheet=tmp_path / "a.png"
    )
    assert (result.task, result.problems) == (task, [])
    assert Image.open(tmp_path / "a.png").width > 1000


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        ("3 0.5 0.5 0.1 0.1", "class-out-of-range"),
        ("-1 0.5 0.5 0.1 0.1", "class-out-of-range"),
        ("0.5 0.5 0.5 0.1 0.1", "class-out-of-range"),
        ("0 32 20 10 10", "pixel-coordinates"),
        ("0 0,5 0,5 0,1 0,1", "malformed"),
        ("disc 0.5 0.5 0.1 0.1", "malformed"),
        ("0 0.5 0.5 0.1", "malformed"),
        ("0 0.5 0.5 0.1 0.1 0.98", "malformed"),
        ("0 nan 0.5 0.1 0.1", "malformed"),
        ("0 0.5 0.5 -0.1 0.1", "malformed"),
    ],
)
def test_a_bad_row_is_an_error_with_its_file_and_line(row, kind, shapes, check, prepare):
    put(shapes / LABEL, f"{GOOD}\n{row}\n")
    (problem,) = check(shapes).errors
    assert (problem.kind, problem.file, problem.line) == (kind, LABEL, 3)
    with pytest.raises(InputError, match=f"^{LABEL}, line 3: "):
        prepare(shapes)


@pytest.mark.parametrize(
    ("row", "kind", "kept"),
    [
        ("0 0.50 .5 0.2 2e-1", "repeated-box", 0),
        ("1 0.5 0.5 0 0.1", "empty-box", 0),
        ("1 0.5 0.5 1.2 0.1", "outside", 1),
        ("1 0.1 0.1 0.3 0.1 0.2 0.3", "mixed-labels", 1),
    ],
)
def test_a_row_that_is_changed_or_dropped_is_a_warning(row, kind, kept, shapes, check):
    put(shapes / LABEL, GOOD)
    before = check(shapes).splits["train"].objects
    put(shapes / LABEL, GOOD + row)
    result = check(shapes)
    assert (only(result, kind).severity, only(result, kind).line) == ("warning", 2)
    assert result.splits["train"].objects == before + kept


def test_thousands_of_like_problems_are_one_line(shapes, check):
    put(shapes / LABEL, "7 0.5 0.5 0.1 0.1\n" * 5000)
    (problem,) = check(shapes).errors
    assert problem.count == 5000
    assert "4,999 more" in problem.message and len(problem.message) < 300


@pytest.mark.parametrize("keep", [0, 100, -400])
def test_an_empty_or_cut_picture_is_an_error(keep, shapes, check):
    picture = shapes / "images/val/val_000001.jpg"
    picture.write_bytes(picture.read_bytes()[:keep])
    for _ in range(2):
        assert only(check(shapes), "unreadable-picture").file == "images/val/val_000001.jpg"
        put(shapes / LABEL, GOOD)


@pytest.mark.parametrize(("split", "kind"), [("train", "no-labels"), ("val", "no-labels"), ("test", "unused-test")])
def test_only_the_test_split_may_lack_labels(split, kind, shapes, check):
    shutil.rmtree(shapes / "labels" / split)
    result = check(shapes)
    assert kind in kinds(result)
    assert bool(result.errors) == ("test" in result.splits) == (split != "test")


@pytest.mark.parametrize(
    ("labels", "model"),
    [("detect", "segment"), ("detect", "pose"), ("segment", "obb"), ("detect", "classify"), ("classify", "detect")],
)
def test_labels_of_another_task_are_an_error(labels, model, tmp_path, check):
    (problem,) = check(make_dataset(tmp_path / "data", labels, train=3, val=3), task=model).errors
    assert problem.kind == "wrong-task"
    assert f"task is {model}. Use a model for {labels}" in problem.message


def test_small_objects_depend_on_imgsz(shapes, check):
    put(shapes / LABEL, "".join(f"0 0.{n} 0.5 0.02 0.02\n" for n in range(1, 10)))
    assert "imgsz=416" in only(check(shapes, imgsz=320), "small-objects").message
    assert "small-objects" not in kinds(check(shapes, imgsz=416))


def test_a_class_missing_from_a_split_is_a_warning(shapes, check):
    for file in (shapes / "labels/val").iterdir():
        file.write_text(GOOD)
    assert "val split has no square, triangle" in only(check(shapes), "missing-class").message


def test_unchanged_data_is_not_read_again_but_any_change_is_seen(shapes, check):
    def steps():
        seen = set()
        return check(shapes, progress=lambda step, *_: seen.add(step)), seen

    put(shapes / LABEL, GOOD)
    first, seen = steps()
    assert "Reading pictures" in seen
    assert steps() == (first, set())

    before = (shapes / LABEL).stat()
    put(shapes / LABEL, GOOD.replace("0 ", "1 "))
    os.utime(shapes / LABEL, ns=(before.st_atime_ns, before.st_mtime_ns))
    second, seen = steps()
    assert second.digest != first.digest and "Reading pictures" not in seen

    Image.new("RGB", (64, 64)).save(shapes / "images/train/train_000002.jpg")
    assert check(shapes).digest != second.digest
    Image.new("RGB", (64, 64), "red").save(shapes / "images/train/new.jpg")
    assert check(shapes).splits["train"].images == 7


def test_a_misspelt_source_gets_a_suggestion(shapes, check):
    with pytest.raises(InputError, match=r"Did you mean data\.yaml\?"):
        check(shapes / "dta.yaml")


@pytest.mark.parametrize("ending", ["png", "bmp", "tif", "webp", "avif", "jp2"])
def test_other_kinds_of_picture_are_turned_upright_and_used(ending, shapes, prepare):
    original = shapes / "images/train/train_000000.jpg"
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(original).resize((64, 32)).save(original.with_suffix(f".{ending}"), exif=exif)
    original.unlink()
    (used,) = prepare(shapes).root.glob("images/train/*000000.*")
    assert ImageOps.exif_transpose(Image.open(used)).size == ((64, 32) if ending in ("bmp", "jp2") else (32, 64))
    assert used.is_symlink() == (ending not in ("tif", "webp"))


def test_a_cache_that_cannot_be_written_is_named(shapes, cache, check):
    put(cache, "a file")
    with pytest.raises(InputError, match="YOLOTUNE_CACHE"):
        check(shapes)
