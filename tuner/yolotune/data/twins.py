"""Finds pairs of pictures that are the same, or nearly: copies, augmented copies and neighbouring video frames.

Pictures from one fixed camera look alike without being copies, so looking alike is not enough: the labels must agree
too, and the less alike the pictures are, the more closely.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yolotune.data.labels import box_of
from yolotune.data.listing import split_named
from yolotune.data.pictures import THUMBNAIL
from yolotune.data.progress import Progress, counted
from yolotune.data.scan import Item
from yolotune.data.tree import stem
from yolotune.data.warped import find_warped, roughly_alike
from yolotune.domain.record import Task

Pair = tuple[int, int]
Array = NDArray[Any]

_WAVES = 8  # a sketch is the lowest 8x8 cosine waves of a thumbnail
_LENGTH = 1000  # of a sketch, whose whole numbers make float32 sums exact, and so the same on every machine
_LEAF = 256
_TREES = 6
_ALL_PAIRS = 2048  # up to this many pictures, every pair is compared
_NEIGHBOURS = 3
_ALIKE = 0.85  # the likeness of two sketches from which a pair is looked at
_SAME_DETAIL = 0.65  # copies give 0.95, a pan of 2% gives 0.7, and one object on two grounds mostly under 0.5
_BOLD = 4  # grey levels
_SAME_PLACE = 0.3  # of an object's own size
_MOST_OBJECTS = 0.75
_UNIQUE_NAME = 24  # characters
_COPY_MARK = re.compile(r"(_(jpe?g|png|bmp|webp))?\.rf\.\w+$|[-_ ]aug(mented)?[-_ ]?\d*$", re.IGNORECASE)
_FRAME = re.compile(r"(?:frame|[._](?:mp4|mov|avi|mkv))[-_ ]?(\d{1,9})$", re.IGNORECASE)  # as CVAT and Roboflow write
_MAX_FRAME_GAP = 30


def find_twins(items: list[Item], thumbnails: Array, task: Task, progress: Progress) -> list[Pair]:
    """Positions in `items`, which are in order of split. Of a set of copies, only enough pairs to link them."""
    twins = {*_with_equal_keys([item.sha256 or None for item in items]), *find_warped(items, thumbnails, task)}
    sources = [_COPY_MARK.sub("", stem(item.name)) for item in items]
    copied = {source for source, item in zip(sources, items, strict=True) if source != stem(item.name)}
    namesakes = _with_equal_keys([source if source in copied else None for source in sources])
    for first, second in {*namesakes, *_next_frames(items, sources)}:
        if items[second].split == "train" and items[-1].split != "train":
            continue  # both are in a training split that stays as it is
        # Unrelated uploads can share a name such as `1` or `frame_0001`, though not a long one.
        if (sources[first] == sources[second] and len(sources[first]) >= _UNIQUE_NAME) or (
            _shared_classes(items[first], items[second]) >= _MOST_OBJECTS
            and roughly_alike(thumbnails[first], thumbnails[second])
        ):
            twins.add((first, second))

    candidates = _look_alikes(_sketch(thumbnails), np.array([item.split == "train" for item in items]), progress)
    for start in range(0, len(candidates), 1024):
        batch = candidates[start : start + 1024]
        for (first, second, pose), spot, detail in zip(batch.tolist(), *_compare(thumbnails, batch), strict=True):
            one, other = items[first], items[second]
            if detail < _SAME_DETAIL:
                continue
            # A camera that moves changes everything a little. One spot that differs more than that is a new subject.
            looks_same = spot < 0.7 + 4 * (1 - detail)
            if task == "classify" or not (one.rows and other.rows):
                same = looks_same and one.rows == other.rows
            else:
                same = _objects_agree(one, other, pose, task, _MOST_OBJECTS if looks_same else 1)
            if same:
                twins.add((min(first, second), max(first, second)))
    return sorted(twins)


def _with_equal_keys(keys: list[Any]) -> Iterator[Pair]:
    """Each with the first of its kind, which is in train if any is, and with the one before it."""
    seen: dict[Any, Pair] = {}
    for index, key in enumerate(keys):
        if key is not None:
            if key in seen:
                yield from ((earlier, index) for earlier in set(seen[key]))
            seen[key] = (seen.get(key, (index,))[0], index)


def _next_frames(items: list[Item], sources: list[str]) -> Iterator[Pair]:
    """Pictures whose names make them neighbours in one video, however far the view or the objects have moved."""
    frames = []
    for index, (item, source) in enumerate(zip(items, sources, strict=True)):
        if match := _FRAME.search(source):
            folders = [folder for folder in item.name.split("/")[:-1] if not split_named(folder)]
            frames.append(((folders, source[: match.start(1)]), int(match[1]), index))
    for (video, number, one), (next_video, next_number, other) in pairwise(sorted(frames)):
        if video == next_video and next_number - number <= _MAX_FRAME_GAP:
            yield min(one, other), max(one, other)


def _posed(squares: Array, pose: int) -> Array:
    """One of the eight ways to flip and turn a stack of squares."""
    squares = squares[..., ::-1] if pose & 1 else squares
    squares = squares[..., ::-1, :] if pose & 2 else squares
    return squares.swapaxes(-1, -2) if pose & 4 else squares


@cache
def _waves() -> Array:
    waves = np.cos(np.pi * np.outer(np.arange(_WAVES), np.arange(THUMBNAIL) + 0.5) / THUMBNAIL)
    return np.asarray(waves / np.linalg.norm(waves, axis=1, keepdims=True))


def _sketch(thumbnails: Array) -> Array:
    """Unchanged by brightness and contrast. A blank picture's is zero, so it is like no other."""
    sketches = np.zeros((len(thumbnails), _WAVES, _WAVES), np.float32)
    # Finer waves count for more, or all pictures that are bright in the middle would be alike.
    weights = np.sqrt(np.hypot(*np.indices((_WAVES, _WAVES))))
    for start in range(0, len(thumbnails), 4096):
        waves = _waves() @ thumbnails[start : start + 4096] @ _waves().T * weights
        lengths = np.linalg.norm(waves, axis=(1, 2), keepdims=True)
        sketches[start : start + 4096] = np.rint(waves * _LENGTH / np.where(lengths > 8, lengths, np.inf))
    return sketches


def _leaves(sketches: Array) -> Iterator[Array]:
    """Sets of similar pictures, from random projection trees, which keep the search close to linear."""
    count = len(sketches)
    if count <= _ALL_PAIRS:
        yield np.arange(count)
        return
    sizes = np.abs(sketches)  # a flip changes only signs, and a turn also transposes
    features = (sizes + sizes.swapaxes(1, 2))[:, *np.triu_indices(_WAVES)]
    rng = np.random.RandomState(0)  # unlike a Generator's, its stream is the same in every release of numpy
    pending = [np.arange(count)] * _TREES
    while pending:
        if len(members := pending.pop()) <= _LEAF:
            yield members
        else:
            ends = features[members[rng.randint(len(members), size=2)]]
            order = np.argsort(features[members] @ (ends[0] - ends[1]), kind="stable")
            pending += np.array_split(members[order], 2)


def _look_alikes(sketches: Array, in_train: Array, progress: Progress) -> Array:
    """Rows of two pictures and the pose of the second: each one's best matches, and its best across the split."""
    signs = (-1.0) ** np.arange(_WAVES, dtype=np.float32)
    found = [np.zeros((0, 4), np.int32)]
    for members in counted(list(_leaves(sketches)), "Comparing pictures", progress):
        ours = sketches[members]
        flat = ours.reshape(len(members), _WAVES**2)
        best = np.full((len(members), len(members)), -np.inf, np.float32)
        for pose in range(8):
            theirs = ours * (signs if pose & 1 else 1) * (signs[:, None] if pose & 2 else 1)
            theirs = theirs.swapaxes(1, 2) if pose & 4 else theirs
            np.maximum(best, flat @ (8 * theirs.reshape(flat.shape).T) + (7 - pose), out=best)  # the pose rides along
        np.fill_diagonal(best, 0)
        floor = 8 * _ALIKE * _LENGTH**2
        if not len(rows := np.flatnonzero(best.max(axis=1, initial=0) > floor)):
            continue
        best, across = best[rows], in_train[members[rows], None] != in_train[members]
        for mask in [True] * _NEIGHBOURS + [across] * _NEIGHBOURS:
            masked = best * mask
            columns = masked.argmax(axis=1)
            scores = masked[np.arange(len(rows)), columns]
            best[np.arange(len(rows)), columns] = 0
            pairs = np.stack([members[rows], members[columns], 7 - scores % 8, scores], axis=1)
            found.append(pairs[scores > floor].astype(np.int32))
    pairs = np.concatenate(found)
    low, high = np.sort(pairs[:, :2], axis=1).T.astype(np.int64)
    return pairs[np.unique(low * len(sketches) + high, return_index=True)[1], :3]


def _compare(thumbnails: Array, pairs: Array) -> tuple[list[float], list[float]]:
    """For each pair, the largest difference at any spot in standard deviations, and how their detail correlates."""
    ours, theirs = thumbnails[pairs[:, 0]].astype(float), thumbnails[pairs[:, 1]].astype(float)
    for pose in range(1, 8):
        theirs[pairs[:, 2] == pose] = _posed(theirs[pairs[:, 2] == pose], pose)
    spot = np.abs(_standard(ours) - _standard(theirs)).max(axis=(1, 2))
    return spot.tolist(), (_detail(ours) * _detail(theirs)).mean(axis=(1, 2)).tolist()


def _detail(squares: Array) -> Array:
    """Each spot against those around it, capped so that one bold object cannot outweigh a different background."""
    around = squares[:, :-4, 2:-2] + squares[:, 4:, 2:-2] + squares[:, 2:-2, :-4] + squares[:, 2:-2, 4:]
    return _standard(np.clip(squares[:, 2:-2, 2:-2] - around / 4, -_BOLD, _BOLD))


def _standard(squares: Array) -> Array:
    squares = squares - squares.mean(axis=(1, 2), keepdims=True)
    return np.asarray(squares / (np.sqrt((squares**2).mean(axis=(1, 2), keepdims=True)) + 1e-9))


def _objects_agree(one: Item, other: Item, pose: int, task: Task, share: float) -> bool:
    """Whether that share of the objects have a partner of their class in their place, with the second so posed."""
    if _shared_classes(one, other) < share:
        return False
    ours, theirs = (np.array([(row[0], *box_of(row, task)) for row in item.rows[:1000]]) for item in (one, other))
    for column in (1, 2):
        theirs[:, column] = 1 - theirs[:, column] if pose & column else theirs[:, column]
    theirs = theirs[:, [0, 2, 1, 4, 3]] if pose & 4 else theirs
    ours, theirs = ours[:, None], theirs[None]
    near = np.abs(ours[..., 1:3] - theirs[..., 1:3]) < _SAME_PLACE * (ours[..., 3:] + theirs[..., 3:]) / 2
    partners = near.all(axis=2) & (ours[..., 0] == theirs[..., 0])
    return bool(min(partners.any(axis=0).mean(), partners.any(axis=1).mean()) >= share)


def _shared_classes(one: Item, other: Item) -> float:
    """The share of objects that could be paired off by class alone."""
    ours, theirs = (Counter([row[0] for row in item.rows]) for item in (one, other))
    return 1 if ours == theirs else (ours & theirs).total() / max(ours.total(), theirs.total())
