"""Turns labels of any format into checked YOLO rows for one task."""

import math
from array import array
from collections import Counter
from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np

from yolotune.data.listing import Listing, Sample, Shape, are_numbers
from yolotune.data.pictures import Header
from yolotune.data.problems import Problems
from yolotune.domain.record import Task

Row: TypeAlias = "array[float]"
"""The class, then the rest of a YOLO row, in the float32 that Ultralytics reads it as."""
Kind = Literal["box", "keypoints", "quadrilateral", "polygon", "class"]

_SERVES: dict[Task, tuple[Kind, ...]] = {
    "classify": ("class",),
    "pose": ("keypoints",),
    "obb": ("quadrilateral",),
    "segment": ("quadrilateral", "polygon"),
    "detect": ("box", "keypoints", "quadrilateral", "polygon"),
}
"""The first task that all of a dataset's labels serve is its natural one."""
_WORDS: dict[Kind, str] = {
    "box": "a plain box",
    "keypoints": "a box with keypoints",
    "quadrilateral": "an outline with four corners",
    "polygon": "a polygon",
    "class": "a class for the whole picture",
}
_LOW, _HIGH = -0.01, 1.01  # past these, Ultralytics skips the whole picture
_PIXELS = 2.0  # no fraction of a picture overshoots this far


class Labeller:
    def __init__(self, listing: Listing, task: Task | None, problems: Problems) -> None:
        self._problems = problems
        self._classes = len(listing.classes)
        self._kpt_shape = listing.kpt_shape
        self._pose_columns = 5 + math.prod(listing.kpt_shape) if listing.kpt_shape else -1
        self._altered = False
        self.task = self._choose_task(listing.samples, task)

    def rows(self, sample: Sample, header: Header) -> tuple[list[Row], bool]:
        """The rows, and whether they differ from what stock Ultralytics would make of the label file."""
        self._altered = False
        file = sample.label_file or sample.name
        if isinstance(sample.labels, int):
            return [array("f", [sample.labels])] if self._has_class(sample.labels, file, None) else [], False
        if isinstance(sample.labels, list):
            numbered = list(self._from_pixels(sample, sample.labels, header, file))
        else:
            numbered = list(self._from_text(sample.labels or "", file))

        rows: dict[bytes, Row] = {}
        repeats = False
        for line, values in numbered:
            if (row := self._check(values, file, line, sample.name)) is None:
                continue
            if (key := row.tobytes()) in rows:
                repeats = True
                self._problems.warn("repeated-box", file, f"an object of {sample.name} is repeated; one is kept.", line)
            rows[key] = row
        result = list(rows.values())
        if self.task == "detect" and len({len(row) == 5 for row in result}) > 1:
            self._altered = True  # Ultralytics skips a picture that mixes the two
            return [array("f", [row[0], *box_of(row, "detect")]) for row in result], True
        if repeats:  # Ultralytics sorts the rows of a file from which it removes a repeat
            outlines = self.task != "pose" and len(result[0]) > 5
            result = [rows[key] for key in sorted(rows)] if outlines else sorted(result)
        return result, self._altered

    def _kind(self, columns: int) -> Kind | None:
        if columns == 5:
            return "box"
        if columns == self._pose_columns:
            return "keypoints"
        if columns > 5 and columns % 2:
            return "quadrilateral" if columns == 9 else "polygon"
        return None

    def _kinds(self, sample: Sample) -> Iterator[tuple[Kind | None, int | None]]:
        if isinstance(sample.labels, int):
            yield "class", None
        elif isinstance(sample.labels, list):
            for shape in sample.labels:
                if shape.keypoints:
                    yield "keypoints", shape.line
                elif len(shape.outline) < 6:
                    yield "box", shape.line
                else:
                    yield "quadrilateral" if len(shape.outline) == 8 else "polygon", shape.line
        elif sample.labels:
            for number, line in enumerate(sample.labels.splitlines(), 1):
                yield self._kind(len(line.split())), number

    def _choose_task(self, samples: list[Sample], wanted: Task | None) -> Task:
        counts: Counter[Kind] = Counter()
        first: dict[Kind, tuple[str, int | None]] = {}
        for sample in samples:
            for kind, line in self._kinds(sample):
                if kind:
                    counts[kind] += 1
                    if kind not in first:
                        first[kind] = (sample.label_file or sample.name, line)
        served = [task for task, kinds in _SERVES.items() if counts and counts.keys() <= set(kinds)] or ["detect"]
        shapes = [shape for sample in samples if isinstance(sample.labels, list) for shape in sample.labels]
        if "pose" in served and shapes and all(shape.outline for shape in shapes):
            served.append("segment")
        if shapes and counts.keys() == {"box", "quadrilateral"}:  # CVAT marks only the boxes that are turned
            served.append("obb")

        if wanted and wanted not in served and counts:
            kind = next(kind for kind in counts if kind not in _SERVES[wanted])
            self._problems.error(
                "wrong-task",
                first[kind][0],
                f"this label is {_WORDS[kind]}, as are {counts[kind]:,} of {counts.total():,}, but the model's task is "
                f"{wanted}. Use a model for {' or '.join(served)}, or labels for {wanted}."
                + " Keypoints also need kpt_shape in the YAML file."
                * (wanted == "pose" and not self._kpt_shape),
                first[kind][1],
            )
            return served[0]
        if served[0] == "detect" and len(counts) > 1 and wanted in (None, "detect"):
            rarest = counts.most_common()[-1][0]
            message = f"this label is {_WORDS[rarest]}, unlike most. With mixed labels, only boxes are trained on."
            self._problems.warn("mixed-labels", first[rarest][0], message, first[rarest][1])
        return wanted or served[0]

    def _from_text(self, text: str, file: str) -> Iterator[tuple[int | None, list[float]]]:
        for number, line in enumerate(text.splitlines(), 1):
            if not (words := line.split()):
                continue
            try:
                values = list(map(float, words))
            except ValueError:
                message = (
                    f"{line.strip()!r:.60} is not a row of numbers. Write the class number and the coordinates with "
                    "spaces between them and a point for decimals, such as: 0 0.5 0.5 0.2 0.1"
                )
                self._problems.error("malformed", file, message, number)
                continue
            if len(values) == 5:
                yield number, values
            elif (kind := self._kind(len(values))) is None:
                keypoints = f"{self._pose_columns} with keypoints" if self._kpt_shape else "keypoints need kpt_shape"
                message = (
                    f"the row has {len(values)} numbers. A box has 5 (class, x, y, width, height) and a polygon has "
                    f"the class and 3 or more pairs; {keypoints}."
                )
                self._problems.error("malformed", file, message, number)
            else:
                yield number, values[:5] if kind == "keypoints" and self.task != "pose" else values

    def _from_pixels(
        self, sample: Sample, shapes: list[Shape], header: Header, file: str
    ) -> Iterator[tuple[int | None, list[float]]]:
        if not shapes or (size := self._size_drawn_on(sample, header, file)) is None:
            return
        width, height = size
        for shape in shapes:
            left, top, right, bottom = shape.box
            if not are_numbers(shape.box) or len(shape.outline) % 2 or len(shape.keypoints) % 3:
                message = f"an object of {sample.name} has a coordinate that is missing, or is not a number."
                self._problems.error("malformed", file, message, shape.line)
                continue
            if max(right, bottom) <= 1 and left < right and top < bottom and right - left < 1 and bottom - top < 1:
                message = f"a box of {sample.name} is in fractions of the picture, but this format is in pixels."
                self._problems.error("malformed", file, message, shape.line)
                continue
            if self.task in ("segment", "obb"):
                outline = shape.outline or (left, top, right, top, right, bottom, left, bottom)
                corners = np.array(outline, float).reshape(-1, 2) / size
                yield shape.line, [shape.label, *corners.round(6).ravel().tolist()]
                continue
            if left <= right and top <= bottom and (left < 0 or top < 0 or right > width or bottom > height):
                if min(left / width, top / height) < _LOW or max(right / width, bottom / height) > _HIGH:
                    self._warn_outside(file, shape.line, sample.name)
                left, right = min(max(left, 0), width), max(min(right, width), 0)
                top, bottom = min(max(top, 0), height), max(min(bottom, height), 0)
            values = [(left + right) / 2 / width, (top + bottom) / 2 / height]
            values += [(right - left) / width, (bottom - top) / height]
            if self.task == "pose":
                values += [value / (width, height, 1)[index % 3] for index, value in enumerate(shape.keypoints)]
                values += [0.0] * (self._pose_columns - 1 - len(values))  # a class with fewer keypoints
            yield shape.line, [shape.label, *(round(value, 6) for value in values)]

    def _size_drawn_on(self, sample: Sample, header: Header, file: str) -> tuple[float, float] | None:
        actual = (header.width, header.height)
        if not sample.drawn_on or sample.drawn_on == actual or not all(0 < side < 1e9 for side in sample.drawn_on):
            return actual
        width, height = sample.drawn_on
        facts = f"it says that {sample.name} is {width:g}x{height:g}, but the picture is {actual[0]}x{actual[1]}"
        if math.isclose(width / height, header.width / header.height, rel_tol=0.02):
            self._problems.warn("picture-size", file, f"{facts}. The labels are scaled to fit.")
            return width, height
        if header.turned:
            fix = " once turned by its EXIF tag. If the labels were drawn on the unturned picture, remove that tag;"
            self._problems.error("picture-size", file, f"{facts}{fix} otherwise correct the size.")
        else:
            self._problems.error("picture-size", file, f"{facts}. Correct the size, or use the labelled picture.")
        return None

    def _has_class(self, label: float, file: str, line: int | None) -> bool:
        if 0 <= label < self._classes and label % 1 == 0:
            return True
        message = f"class {label:g} does not exist; the dataset names classes 0 to {self._classes - 1}."
        self._problems.error("class-out-of-range", file, message, line)
        return False

    def _check(self, values: list[float], file: str, line: int | None, picture: str) -> "Row | None":
        if not are_numbers([math.hypot(*values)]):  # in one step, for each of millions of rows
            self._problems.error("malformed", file, f"an object of {picture} has a value that is not a number.", line)
            return None
        if not self._has_class(values[0], file, line):
            return None
        is_box = len(values) == 5 or self.task == "pose"
        points = values[1:5] if is_box else values[1:]
        if is_box and min(points[2:]) < 0:
            message = f"a box of {picture} has a negative width or height. Its corners may be swapped."
            self._problems.error("malformed", file, message, line)
            return None
        if (stray := max(points)) > _HIGH or (stray := min(points)) < _LOW:
            if abs(stray) >= _PIXELS:
                self._report_pixels(stray, file, line)
                return None
            self._warn_outside(file, line, picture)
            values[1 : 1 + len(points)] = points = _clip_box(points) if is_box else list(map(_clip, points))
        if len(values) > 5 and self.task == "pose" and not self._check_keypoints(values, file, line, picture):
            return None
        row = array("f", values)
        if 0 in (points[2:] if is_box else box_of(row, self.task)[2:]):
            self._problems.warn("empty-box", file, f"an object of {picture} has no area, so it is left out.", line)
            self._altered = True
            return None
        return row

    def _check_keypoints(self, values: list[float], file: str, line: int | None, picture: str) -> bool:
        step = self._kpt_shape[1] if self._kpt_shape else 3
        for at in range(5, len(values) - step + 1, step):
            point = values[at : at + step]
            if max(point[:2]) >= _PIXELS:
                self._report_pixels(max(point[:2]), file, line)
                return False
            if min(point) < _LOW or max(point[:2]) > _HIGH:
                message = f"a keypoint lies outside {picture}, so it counts as not labelled."
                self._problems.warn("keypoint-outside", file, message, line)
                values[at : at + step] = [0, 0, 0] if step == 3 else [_LOW / 2] * 2  # how Ultralytics marks those
                self._altered = True
        return True

    def _report_pixels(self, value: float, file: str, line: int | None) -> None:
        message = (
            f"{value:g} looks like pixels, but YOLO coordinates are fractions of the picture, from 0 to 1. "
            "Divide x by its width and y by its height."
        )
        self._problems.error("pixel-coordinates", file, message, line)

    def _warn_outside(self, file: str, line: int | None, picture: str) -> None:
        self._problems.warn("outside", file, f"an object reaches outside {picture}, and is cut at the edge.", line)
        self._altered = True


def _clip(value: float) -> float:
    return min(max(value, 0.0), 1.0)


def _clip_box(box: list[float]) -> list[float]:
    x, y, width, height = box
    left, top, right, bottom = map(_clip, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]


def box_of(row: Row, task: Task) -> tuple[float, float, float, float]:
    """The centre, width and height of a row's object."""
    if len(row) == 5 or task == "pose":
        return row[1], row[2], row[3], row[4]
    xs, ys = row[1::2], row[2::2]
    left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
