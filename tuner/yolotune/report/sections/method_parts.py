"""The figures and tables that several of the published methods have."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from yolotune.analysis.classification import class_averages
from yolotune.domain.details import Inspection
from yolotune.domain.history import History
from yolotune.domain.measurements import Epoch
from yolotune.domain.record import Config
from yolotune.domain.trial import Trial
from yolotune.report.blocks import Block, Figure, Spec, Table
from yolotune.report.charts import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SAND,
    SKY,
    axis,
    bars,
    count_axis,
    line,
    rows_axis,
    shown,
    thinned,
)
from yolotune.report.verdict import best_repeat
from yolotune.search.confirmation import completed

COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, INK, SAND, GREY)
MOST_LINES = len(COLOURS)
_MOST_POINTS = 100
_MOST_METRICS = 6


def digits(value: float | None, places: int = 3) -> str | None:
    return None if value is None else f"{value:.{places}f}"


def best_epoch(trial: Trial) -> Epoch:
    """The one whose weights are kept."""
    return max(trial.curve, key=lambda epoch: epoch.objective)


def metric_names(trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(name for trial in trials if trial.curve for name in trial.curve[0].metrics))[
        :_MOST_METRICS
    ]


def metric_cells(trial: Trial, names: list[str]) -> list[str | None]:
    metrics = best_epoch(trial).metrics if trial.curve and not trial.has_failed else {}
    return [digits(metrics.get(name)) for name in names]


def spelt(settings: Config) -> str:
    return ", ".join(f"{name}={shown(value)}" for name, value in settings.items())


def marked(trace: Spec, points: int) -> Spec:
    return trace | {"mode": "lines+markers", "marker": {"size": 5}} if points < 30 else trace


def curves(title: str, caption: str, trials: Mapping[str, Trial], fields: Sequence[str], scale: str) -> Figure:
    """A colour for each trial. Of two fields of its epochs, the first is dashed."""
    traces = []
    for (name, trial), colour in zip(trials.items(), COLOURS, strict=False):
        epochs = thinned(trial.curve, _MOST_POINTS)
        for field in fields:
            is_last, values = field == fields[-1], [getattr(epoch, field) for epoch in epochs]
            trace = line(name, [epoch.epoch for epoch in epochs], values, colour, dash="solid" if is_last else "dot")
            traces.append(marked(trace, len(epochs)) if is_last else trace | {"showlegend": False})
    longest = max((trial.epochs for trial in trials.values()), default=0)
    if len(trials) > MOST_LINES:
        caption += f" These are the first {MOST_LINES} of {len(trials)}."
    return Figure(
        title, caption, traces, {"xaxis": count_axis("Epoch", longest), "yaxis": axis(scale), "showlegend": True}
    )


def loss_curves(title: str, trials: Mapping[str, Trial]) -> Figure:
    caption = "Solid on validation, and dotted in training, where the pictures are augmented."
    return curves(title, caption, trials, ("train_loss", "val_loss"), "Loss")


def grouped_bars(title: str, caption: str, rows: Mapping[str, Mapping[str, float | None]], scale: str) -> Figure:
    measures = list(dict.fromkeys(name for row in rows.values() for name in row))
    traces = [
        bars(measure, [row.get(measure) for row in rows.values()], colour, hoverinfo="x+name")
        for measure, colour in zip(measures, cycle(COLOURS))
    ]
    layout = {"xaxis": axis(scale, rangemode="tozero"), "yaxis": rows_axis(list(rows)), "barmode": "group"}
    return Figure(title, caption, traces, layout, height=max(280, 110 + len(rows) * (12 + 8 * len(measures))))


def default_against_tuned(history: History, inspections: Mapping[str, Inspection]) -> list[Block]:
    """The papers' closing comparison, less what the section on the two models shows for every recipe."""
    sides = {str(side): best_repeat(history, side) for side in ("baseline", "tuned") if completed(history, side)}
    if len(sides) < 2:
        return []
    figures: dict[str, dict[str, float | None]] = {}
    for side, trial in sides.items():
        scored = trial.evaluation.metrics if trial.evaluation else {}
        figures[side] = {name: scored[name] for name in metric_names([trial]) if name in scored}
        if details := side in inspections and inspections[side].details:
            accuracy = class_averages(details.confusion, len(details.names)).get("accuracy")
            figures[side] |= {"Classification accuracy": accuracy, "Inference, ms": details.latency_ms}
        figures[side]["Training, minutes"] = trial.seconds / 60
    before, after = figures.values()
    rows = [
        [name, digits(before.get(name)), digits(value), change(before.get(name), value)]
        for name, value in after.items()
    ]
    caption = (
        f"Each side's best repeat, on {history.setup.scored_split}. Classification accuracy is the share of labelled "
        "objects that are found and given the right class. The section before has each class's scores."
    )
    table = Table("Overall, baseline and tuned", caption, ["Measure", "Baseline", "Tuned", "Change"], rows, "half")
    return [loss_curves("Losses, baseline and tuned", dict(reversed(sides.items()))), table]


def change(before: object, after: object) -> str | None:
    numbers = [value for value in (before, after) if isinstance(value, int | float) and not isinstance(value, bool)]
    return f"{(numbers[1] - numbers[0]) / abs(numbers[0]):+.1%}" if len(numbers) == 2 and numbers[0] else None
