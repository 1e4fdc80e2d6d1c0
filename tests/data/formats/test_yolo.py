import json
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from tests.data.exports import NAMES, edit, kinds, only, put


def windows_text(folder):
    edit(folder / "data.yaml", "images/", "images\\")
    for file in [folder / "data.yaml", *folder.glob("labels/*/*")]:
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))


def tabs_and_blank_lines(folder):
    edit(folder / "data.yaml", "\n  ", "\n\t")
    for file in folder.glob("labels/*/*"):
        file.write_text("\n" + file.read_text().replace(" ", "\t ").replace("\n", " \n\n"))


def upper_case(folder):
    for path in sorted(folder.rglob("*"), reverse=True):
        path.rename(path.with_name(path.name.upper()))


def accents_and_spaces(folder):
    for kind in ("images", "labels"):
        (folder / kind / "train").rename(folder / kind / unicodedata.normalize("NFD", "été [1]"))
    edit(folder / "data.yaml", "images/train", "images/été [1]")


def foreign_path(folder):
    edit(folder / "data.yaml", "names:", "path: C:\\Users\\Ann\\shapes\nnames:")


def path_from_a_working_directory(folder):
    edit(folder / "data.yaml", "names:", "path: ../datasets/mine\nnames:")


def foreign_splits(folder):
    edit(folder / "data.yaml", " images/", " /content/drive/MyDrive/data/images/")


def valid_for_val(folder):
    edit(folder / "data.yaml", "val: images/val", "valid: images/valid")


def clutter(folder):
    put(folder / "labels/train/classes.txt", "\n".join(NAMES))
    for name in ("__MACOSX/images/train/._a.jpg", "images/train/._train_000000.jpg", "images/val/.DS_Store"):
        put(folder / name, b"\0\5")


def lists_of_pictures(folder):
    edit(folder / "data.yaml", "images/train", "train.txt")
    lines = [f"D:\\data\\images\\train\\{file.name}\r\n\r\n" for file in (folder / "images/train").iterdir()]
    put(folder / "train.txt", "".join(lines))


def classes_file_only(folder):
    (folder / "data.yaml").unlink()
    put(folder / "labels/classes.txt", "\r\n".join(NAMES) + "\r\n\r\n")


def linked_pictures(folder):
    (folder / "images").rename(folder.parent / "elsewhere")
    (folder / "images").symlink_to(folder.parent / "elsewhere")


@pytest.mark.parametrize(
    "mess",
    [
        windows_text,
        tabs_and_blank_lines,
        upper_case,
        accents_and_spaces,
        foreign_path,
        path_from_a_working_directory,
        foreign_splits,
        valid_for_val,
        clutter,
        lists_of_pictures,
        classes_file_only,
        linked_pictures,
    ],
)
def test_a_dataset_as_people_save_it_equals_the_clean_one(mess, shapes, check, prepare):
    clean = check(shapes)
    mess(shapes)
    assert check(shapes) == clean
    assert (prepare(shapes).stock is not None) == (mess is clutter)


def test_a_missing_folder_is_not_taken_for_its_parent(shapes, check):
    edit(shapes / "data.yaml", "images/val", "/content/valid/images")
    problem = only(check(shapes), "missing-split")
    assert (problem.severity, problem.file, problem.line) == ("error", "data.yaml", 2)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("val:", "vall:", "Did you mean val?"),
        ("names:", "nc: 4\nnames:", "nc is 4, but names has 3"),
        ("  2:", "  3:", "must be 0 to 2"),
        ("  2:", "  1:", "duplicate key"),
        ("train: images/train", "train: [images", "not valid YAML"),
        ("names:", "kpt_shape: 17\nnames:", "kpt_shape is not valid"),
    ],
)
def test_a_faulty_description_names_its_line(old, new, words, shapes, check):
    edit(shapes / "data.yaml", old, new)
    (problem,) = check(shapes).errors
    assert words in problem.message
    assert problem.file == "data.yaml" and problem.line


def test_class_names_stay_as_written(shapes, check):
    put(shapes / "data.yaml", "train: images/train\nval: images/val\nnames: [no, 007, 1.10]")
    assert check(shapes).classes == ["no", "007", "1.10"]


def test_a_download_script_is_never_run(shapes, tmp_path, check):
    shutil.rmtree(shapes / "images/val")
    edit(shapes / "data.yaml", "names:", f"download: open('{tmp_path}/ran', 'w')\nnames:")
    assert check(shapes).errors
    assert not (tmp_path / "ran").exists()


def test_strays_are_reported(shapes, check):
    (shapes / "labels/train/train_000001.txt").rename(shapes / "labels/train/other.txt")
    Image.new("P", (20, 20)).save(shapes / "images/train/film.gif")
    result = check(shapes)
    assert only(result, "orphan-label").file == "labels/train/other.txt"
    assert only(result, "no-label-file").file == "images/train/train_000001.jpg"
    assert only(result, "picture-type").file == "images/train/film.gif"


def test_grey_and_16_bit_pictures_are_read_as_their_originals(shapes, check):
    grey = np.asarray(Image.open(shapes / "images/train/train_000000.jpg").convert("L"))
    (shapes / "images/val/val_000000.jpg").unlink()
    Image.fromarray(grey.astype(np.uint16) * 257).save(shapes / "images/val/val_000000.png")
    shutil.copy(shapes / "labels/train/train_000000.txt", shapes / "labels/val/val_000000.txt")
    assert only(check(shapes), "leakage").file == "images/val/val_000000.png"

    Image.fromarray(grey.astype(np.uint16)).save(shapes / "images/val/val_000000.png")
    assert "dim-picture" in kinds(check(shapes))


def test_a_windows_path_in_double_quotes_is_a_path(shapes, check, prepare):
    clean = check(shapes).digest
    edit(shapes / "data.yaml", "train: images/train", 'path: "C:\\Users\\me"\ntrain: "images\\train"')
    assert check(shapes).digest == clean
    assert prepare(shapes).stock is None


def test_folders_that_the_description_passes_over_are_reported(shapes, tmp_path, check):
    shutil.copytree(shapes, tmp_path / "copy")
    edit(tmp_path / "copy/data.yaml", "train:", f"path: {shapes}\ntrain:")
    assert only(check(tmp_path / "copy"), "unused-folder").line == 1
    edit(shapes / "data.yaml", "test: images/test", "")
    put(shapes / "labels/train/gone/a.txt", "0 0.5 0.5 0.1 0.1")
    assert "images/test is left out" in only(check(shapes), "unused-folder").message
    assert only(check(shapes), "orphan-label").file == "labels/train/gone/a.txt"


@pytest.mark.parametrize(("path", "understood"), [("shapes", True), (".", False)])
def test_a_relative_path_is_stock_only_under_ultralytics_own_folder(path, understood, shapes, prepare, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(shapes.parent))
    put(shapes.parent / "Ultralytics/settings.json", json.dumps({"datasets_dir": str(shapes.parent)}))
    edit(shapes / "data.yaml", "train:", f"path: {path}\ntrain:")
    assert prepare(shapes).stock == (shapes / "data.yaml" if understood else None)
