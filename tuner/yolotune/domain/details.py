"""A close look at one model, for the report. It is too large for the journal, and is stored beside it."""

from yolotune.domain.record import Record

LABELS = "labels.json"
PREDICTIONS = "predictions.json"

Point = tuple[float, float]
"""As shares of the picture's width and height."""
Confusion = list[tuple[int, int, int]]
"""The true class, the predicted one and how often. The class after the last is the background."""


class ClassScores(Record):
    category: int
    objects: int
    ap: float | None = None
    ap50: float | None = None
    precision: float | None
    """None if the model never predicts the class."""
    recall: float
    curve: list[float] = []
    """The best precision at each recall from 0 to 1 in even steps, at IoU 0.5."""


class Shape(Record):
    category: int
    confidence: float | None = None
    outline: list[Point] = []
    keypoints: list[Point] = []


class Sample(Record):
    name: str
    jpeg: str
    """In base64."""
    width: int
    height: int
    labels: list[Shape]
    predictions: list[Shape]


class Details(Record):
    names: list[str]
    output: str
    """What the scores of the classes are of: boxes, masks, poses or classes."""
    threshold: float | None
    """The confidence with the best mean F1 on validation. A classifier has none."""
    classes: list[ClassScores]
    """Those that the split shows."""
    confusion: Confusion
    by_size: dict[str, float | None]
    """COCO's box AP. None where the split has no object of that size."""
    latency_ms: float
    device: str
    samples: list[Sample]


class Inspection(Record):
    """A model that cannot be looked at closely still has its score, so that does not fail the job."""

    details: Details | None = None
    error: str | None = None
