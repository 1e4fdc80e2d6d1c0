"""Our own form for sending a dataset: its listing as JSON lines, and its pictures by number."""

import json
from collections.abc import Iterator
from dataclasses import fields, replace

from pydantic import TypeAdapter, ValidationError

from yolotune.data.listing import MAX_KEYPOINTS, PICTURE_SUFFIXES, Listing, Sample, are_numbers
from yolotune.data.problems import Problems, UnusableError, plain
from yolotune.data.tree import Tree, suffix

MANIFEST = "yolotune-dataset.jsonl"
_MAX_BYTES = 2 << 30
_LISTING, _SAMPLE = TypeAdapter(Listing), TypeAdapter(Sample)


def member_name(number: int, sample: Sample) -> str:
    return f"pictures/{number:07d}{suffix(sample.path)}"


def manifest(listing: Listing) -> Iterator[bytes]:
    yield _LISTING.dump_json(replace(listing, samples=[], stock=None)) + b"\n"
    for number, sample in enumerate(listing.samples):
        record = {field.name: getattr(sample, field.name) for field in fields(sample)}
        yield json.dumps(record | {"path": member_name(number, sample)}, default=list).encode() + b"\n"


def read(tree: Tree, problems: Problems) -> Listing | None:
    if tree.named or MANIFEST not in tree.folder(tree.base).files:
        return None
    head, *lines = tree.read(f"{tree.base}/{MANIFEST}", _MAX_BYTES).splitlines() or [b""]
    try:
        listing = replace(_LISTING.validate_json(head), stock=None)
        listing.samples = [_SAMPLE.validate_json(line) for line in lines]
    except ValidationError as error:
        raise UnusableError("malformed", MANIFEST, "it is damaged. Send the dataset again.") from error

    # Anyone can write a manifest, so nothing in it is taken as a path.
    by_class = {isinstance(sample.labels, int) for sample in listing.samples}
    keypoints, step = listing.kpt_shape or (1, 3)
    sound = len(by_class) < 2 and 0 < keypoints <= MAX_KEYPOINTS and step in (2, 3)
    sound &= are_numbers(listing.kpt_oks_sigmas or ())
    if True in by_class:
        sound &= len(set(map(plain, listing.classes))) == len(listing.classes) and all(
            map(_is_folder_name, listing.classes)
        )
    for number, sample in enumerate(listing.samples):
        sound &= suffix(sample.path) in PICTURE_SUFFIXES and all(map(are_numbers, sample.ignored))
        sample.path = f"{tree.base}/{member_name(number, sample)}"
    if not sound:
        raise UnusableError("malformed", MANIFEST, "it is damaged. Send the dataset again.")
    return listing


def _is_folder_name(name: str) -> bool:
    return 0 < len(name.encode()) < 256 and not name.startswith(".") and not {"/", "\0"} & set(name)
