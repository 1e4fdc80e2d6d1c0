"""YOLO datasets with a YAML file, as Ultralytics, Roboflow and CVAT write them."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from yolotune.data.formats.yolo_files import Pairing, listed_pictures, locate, pictures_in, read_class_names
from yolotune.data.listing import MAX_CLASSES, MAX_KEYPOINTS, SPLIT_WORDS, SPLITS, Listing
from yolotune.data.named import ultralytics_datasets_folder
from yolotune.data.problems import Problems, UnusableError, some
from yolotune.data.tree import Tree, is_absolute, stem, suffix
from yolotune.domain.errors import suggest
from yolotune.domain.yaml_text import YamlError, read_yaml

_NULLS: tuple[object, ...] = ("", "~", "null", "Null", "NULL", "None", [])
_MAX_BYTES = 4 << 20
_MAX_VALUES = 3 * MAX_CLASSES
_PLACE = re.compile(r"""^(path|train|val|test)\w*: *"(?!.*\\(x[0-9A-F]{2}|u[0-9A-F]{4})).*""", re.MULTILINE)
"""A path in double quotes, where YAML takes a Windows backslash for an escape. Escaped accents are left to it."""
_KNOWN_KEYS = {"names", "nc", *SPLIT_WORDS}


class _Description(BaseModel, allow_inf_nan=False):
    path: str | None = None
    train: list[str] = Field(max_length=1000)
    val: list[str] = Field(default=[], max_length=1000)
    test: list[str] = Field(default=[], max_length=1000)
    names: dict[int, str] | None = None
    nc: int | None = Field(default=None, ge=1, le=MAX_CLASSES)
    kpt_shape: tuple[Annotated[int, Field(ge=1, le=MAX_KEYPOINTS)], Annotated[int, Field(ge=2, le=3)]] | None = None
    flip_idx: list[int] | None = None
    kpt_oks_sigmas: list[float] | None = None
    channels: int = Field(default=3, ge=1)

    @field_validator(*SPLITS, mode="before")
    @classmethod
    def _accept_one_place(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("names", mode="before")
    @classmethod
    def _accept_a_list(cls, given: Any) -> Any:
        return dict(enumerate(given)) if isinstance(given, list) else given


def read(tree: Tree, problems: Problems) -> Listing | None:
    if (file := _find_yaml(tree)) is None:
        return None
    written = _load(tree, file)
    description = _describe(tree, file, written)
    root = _find_root(tree, file, description)
    if tree.named is None or tree.base != os.path.dirname(file) or not root.startswith(tree.base + "/"):
        tree.base = root if description.path else os.path.dirname(file)
    name = tree.name(file) if file.startswith(tree.base + "/") else os.path.basename(file)
    _report_unread_folders(tree, file, name, description, root, problems)

    pairing = Pairing(tree, problems)
    pairing.like_stock = _stock_understands(tree, file, written, root)
    for split in SPLITS:
        pictures: list[str] = []
        for entry in getattr(description, split):
            if place := locate(tree, [root], entry):
                if split != "test" and _stock_place(tree, root, entry, written.get(split)) != place:
                    pairing.like_stock = False
                if os.path.isdir(place):
                    pictures += pictures_in(tree, place, problems)
                else:
                    listed, literal = listed_pictures(tree, place, root, problems)
                    pairing.like_stock &= literal or split == "test"
                    pictures += listed
            elif split == "test" or (split == "val" and "roboflow" in written):  # Roboflow names all three, always
                problems.warn("missing-split", name, f"{split} is {entry}, which does not exist.", topic=split)
            else:
                problems.error(
                    "missing-split",
                    name,
                    f"{split} is {entry}, which {'is not in the archive' if tree.fence else 'does not exist'}. "
                    f"Write the path as seen from this file{', or remove val to have splits made' * (split == 'val')}.",
                    _line_of(tree, file, split),
                )
        pairing.add(split, pictures)
    pairing.report_orphans()

    classes = _classes(tree, file, description)
    if (flips := description.flip_idx) and description.kpt_shape:
        count = description.kpt_shape[0]
        if sorted(flips) != list(range(count)):
            message = f"flip_idx must name each of the keypoints 0 to {count - 1} once."
            problems.error("description", name, message, _line_of(tree, file, "flip_idx"))
    return Listing(
        "yolo",
        classes,
        pairing.samples,
        kpt_shape=description.kpt_shape,
        flip_idx=description.flip_idx,
        kpt_oks_sigmas=description.kpt_oks_sigmas,
        channels=description.channels,
        stock=file if pairing.like_stock else None,
    )


def _find_yaml(tree: Tree) -> str | None:
    if tree.named:
        return tree.named if suffix(tree.named) in (".yaml", ".yml") else None
    found = [f"{tree.base}/{name}" for name in tree.folder(tree.base).files]
    found = [path for path in found if _is_description(tree, path)]
    found = found or [path for path in tree.files if _is_description(tree, path)]
    usual = [path for path in found if stem(path).lower() in ("data", "dataset")]
    if len(found := usual or found) > 1:
        names = some([tree.name(path) for path in found])
        raise UnusableError(
            "ambiguous", None, f"several files describe a dataset: {names}. Give the one that you mean."
        )
    return found[0] if found else None


def _is_description(tree: Tree, path: str) -> bool:
    if suffix(path) not in (".yaml", ".yml"):
        return False
    if stem(path).lower() in ("data", "dataset"):
        return True
    try:
        keys = {str(key).lower() for key in _load(tree, path)}
    except UnusableError:
        return False
    return "train" in keys and len(keys & _KNOWN_KEYS) > 1


def _load(tree: Tree, file: str) -> dict[str, Any]:
    try:
        text = _PLACE.sub(lambda line: line[0].replace("\\", "/"), tree.text(file, _MAX_BYTES))
        written = read_yaml(text.expandtabs(2), "base", _MAX_VALUES)  # classes called `no` or `007` keep their names
    except YamlError as error:
        raise UnusableError("description", tree.name(file), str(error), error.line) from error
    if not isinstance(written, dict):
        raise UnusableError("description", tree.name(file), "expected the settings train, val and names.")
    return written


def _describe(tree: Tree, file: str, written: dict[str, Any]) -> _Description:
    given: dict[str, Any] = {}
    for key, value in written.items():
        key = SPLIT_WORDS.get(str(key).lower(), str(key).lower())
        if value not in _NULLS and given.setdefault(key, value) is not value:
            raise UnusableError("description", tree.name(file), f"{key} is given twice, in two spellings. Keep one.")
    if "val" not in given:  # a misspelt val must not lead us to split the user's training pictures
        for key in given.keys() - _Description.model_fields.keys():
            if (hint := suggest(key, ["val", "valid", "validation"])).startswith("Did"):
                message = f"{key} is not a setting. {hint}"
                raise UnusableError("description", tree.name(file), message, _line_of(tree, file, key))
    try:
        return _Description.model_validate(given)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        key = str(first["loc"][0])
        hint = " Write a list such as [cat, dog], or lines such as `0: cat`." * (key == "names")
        message = f"{key} is missing." if key not in given else f"{key} is not valid. {first['msg']}.{hint}"
        raise UnusableError("description", tree.name(file), message, _line_of(tree, file, key)) from error


def _line_of(tree: Tree, file: str, key: str) -> int | None:
    lines = enumerate(tree.text(file).splitlines(), 1)
    return next((number for number, line in lines if line.lower().startswith(key)), None)


def _classes(tree: Tree, file: str, description: _Description) -> list[str]:
    names, count = description.names, description.nc
    if not names:
        if classes := read_class_names(tree) or [f"class_{index}" for index in range(count or 0)]:
            return classes
        message = "names is missing. List the classes, such as names: [cat, dog]."
    elif sorted(names) != list(range(len(names))):
        message = f"names has the numbers {some([str(key) for key in names])}, but they must be 0 to {len(names) - 1}."
    elif count not in (None, len(names)):
        message = f"nc is {count}, but names has {len(names)} classes. Correct one, or remove nc."
    else:
        return [names[index] for index in range(len(names))]
    raise UnusableError("description", os.path.basename(file), message, _line_of(tree, file, "names"))


def _find_root(tree: Tree, file: str, description: _Description) -> str:
    """`path` is often another machine's, or relative to wherever its author ran Ultralytics."""
    home = os.path.dirname(file)
    if not description.path:
        return home
    path = description.path if tree.fence else os.path.expanduser(description.path)
    roots = [tree.find(home, path), home, tree.base, locate(tree, [home], path)]
    if not is_absolute(path):
        starts = [*Path(file).parents[1:4], *filter(None, [None if tree.fence else ultralytics_datasets_folder()])]
        roots += [tree.find(str(start), path) for start in starts]
    return next((root for root in roots if root and locate(tree, [root], description.train[0])), home)


def _report_unread_folders(
    tree: Tree, file: str, name: str, description: _Description, root: str, problems: Problems
) -> None:
    """Pictures that the user may believe are read, though the YAML file says otherwise."""
    home, train = os.path.dirname(file), description.train[0]
    place, beside = locate(tree, [root], train), locate(tree, [home], train)
    if place and beside and os.path.realpath(place) != os.path.realpath(beside):
        message = f"path is {description.path}, so the pictures there are read. To use those here, remove path."
        problems.warn("unused-folder", name, message, _line_of(tree, file, "path"), topic="path")
    for split in ("val", "test"):
        sibling = re.sub(r"(?i)\btrain\b", split, train)
        if sibling != train and not getattr(description, split) and (unused := locate(tree, [root], sibling)):
            given = (locate(tree, [root], entry) for entry in description.train + description.val + description.test)
            if unused not in given:
                message = f"{tree.name(unused)} is left out, because this file has no {split}. Add it to use it."
                problems.warn("unused-folder", name, message, topic=split)


def _stock_understands(tree: Tree, file: str, written: dict[str, Any], root: str) -> bool:
    path = os.path.dirname(file) if written.get("path", "") in _NULLS else str(written["path"])
    if not path.startswith(".") and (datasets := ultralytics_datasets_folder()):
        path = os.path.join(datasets, path)  # any other relative path depends on where Ultralytics is run
    return (
        root == os.path.normpath(path)
        and not any("\\" in line[0] for line in _PLACE.finditer(tree.text(file)))
        and "\t" not in tree.text(file)
        and all(key == key.lower() for key in map(str, written))
        and bool(written.get("names") or written.get("nc"))
        and "train" in written
        and written.get("val", written.get("validation", "")) not in _NULLS
    )


def _stock_place(tree: Tree, root: str, entry: str, written: object) -> str:
    place = os.path.normpath(os.path.join(root, entry))
    if not isinstance(written, list) and entry.startswith("../") and not tree.watch(place):
        return os.path.normpath(os.path.join(root, entry[3:]))
    return place
