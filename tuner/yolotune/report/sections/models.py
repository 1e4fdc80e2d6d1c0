"""The baseline's best model against the tuned one's."""

from collections.abc import Mapping
from statistics import fmean

import numpy as np

from yolotune.domain.details import Confusion, Details, Inspection
from yolotune.domain.history import History
from yolotune.domain.result import Result
from yolotune.report.blocks import Block, Figure, Gallery, Section, Table, Text
from yolotune.report.charts import BLUE, GREY, INK, SIDES, axis, dots, label, line, named_axis, rows_axis

Sides = Mapping[str, Details]

_MOST_CLASSES = 20
"""In a figure. The table holds them all."""
_MOST_CURVES = 5
_UNCLIPPED = {"cliponaxis": False}


def models(history: History, result: Result | None, inspections: Mapping[str, Inspection]) -> Section:
    sides = {side: found.details for side, found in inspections.items() if found.details}
    blocks: list[Block] = [
        Text(f"The {side} model could not be examined. {found.error}", "warning")
        for side, found in inspections.items()
        if found.error
    ]
    if not sides:
        when = "This job has no such figures." if result else "These figures come when the job has finished."
        return Section("Baseline against tuned", blocks or [Text(when, "absent")])
    first, split = next(iter(sides.values())), history.setup.scored_split
    pictures = history.setup.dataset.splits[split].images
    blocks += [
        Text(
            f"One model a side, the best repeat on validation, scored on the {pictures:,} "
            f"{split} pictures. Small differences between single models are within the spread of seeds."
        ),
        _class_figure(sides, first),
        _overall_table(sides, first),
        _class_table(sides, first),
        *(_confusion(side, details) for side, details in sides.items()),
        *(_curves(sides, first) if first.threshold is not None else ()),
        _gallery(sides, first),
    ]
    return Section("Baseline against tuned", blocks)


def _commonest(details: Details, most: int) -> list[int]:
    """Places in `classes`, which are the same for every model of a job."""
    return sorted(sorted(range(len(details.classes)), key=lambda place: -details.classes[place].objects)[:most])


def _left_out(details: Details) -> str:
    return f" These are the {_MOST_CLASSES} commonest classes." if len(details.classes) > _MOST_CLASSES else ""


def _class_figure(sides: Sides, first: Details) -> Figure:
    places = _commonest(first, _MOST_CLASSES)
    measure = "Accuracy" if first.threshold is None else "AP"
    scores = {
        side: [c.recall if c.ap is None else c.ap for c in (details.classes[place] for place in places)]
        for side, details in sides.items()
    }
    links = [end for ends in zip(*scores.values(), strict=True) for end in (*ends, None)]
    rows = [row for row in range(len(places)) for _ in range(len(sides) + 1)]
    traces = [line("", links, rows, GREY) | {"showlegend": False, "hoverinfo": "skip"}]
    for side, values in scores.items():
        symbol = "diamond" if side == "tuned" else "square"
        traces.append(dots(side, values, range(len(places)), SIDES[side], size=11, symbol=symbol) | _UNCLIPPED)
    title = "Top-1 accuracy" if first.threshold is None else f"AP50-95 of {first.output}"
    names = [first.names[first.classes[place].category] for place in places]
    layout = {"xaxis": axis(title, rangemode="tozero"), "yaxis": rows_axis(names)}
    caption = f"Further right is better.{_left_out(first)}"
    return Figure(f"{measure} by class", caption, traces, layout, height=max(280, 100 + 22 * len(places)))


def _overall_table(sides: Sides, first: Details) -> Table:
    def facts(details: Details) -> dict[str, str | None]:
        found = {} if details.threshold is None else {"Confidence threshold": f"{details.threshold:g}"}
        return {
            **found,
            "Mean precision": _score(fmean(scores.precision or 0.0 for scores in details.classes)),
            "Mean recall": _score(fmean(scores.recall for scores in details.classes)),
            **{f"COCO box AP, {size}": _score(ap) for size, ap in details.by_size.items()},
            "Latency, ms": f"{details.latency_ms:.1f}",
        }

    columns = [facts(details) for details in sides.values()]
    names = dict.fromkeys(name for column in sorted(columns, key=len, reverse=True) for name in column)
    rows = [[name, *(column.get(name) for column in columns)] for name in names]
    caption = f"Latency is the fastest of several passes over one picture, on {first.device}, and varies with its load."
    if first.threshold is not None:
        caption = (
            "Each threshold has the best mean F1 on validation; precision and recall are at IoU 0.5. Small objects "
            f"cover under 32² pixels of the original picture, and large ones over 96². {caption}"
        )
    if any(scores.precision is None for details in sides.values() for scores in details.classes):
        caption += " A class that is never predicted counts as a precision of 0."
    filled = [row for row in rows if any(row[1:])]
    return Table("Overall", caption, ["Measure", *map(str.capitalize, sides)], filled, "half")


def _class_table(sides: Sides, first: Details) -> Table:
    measures = {"precision": "Precision", "recall": "Recall"}
    measures = measures if first.threshold is None else {"ap": "AP", "ap50": "AP50"} | measures
    rows = [
        [first.names[scores.category], scores.objects]
        + [_score(getattr(details.classes[place], measure)) for measure in measures for details in sides.values()]
        for place, scores in enumerate(first.classes)
    ]
    columns = ["Class", "Count", *(f"{name}, {side}" for name in measures.values() for side in sides)]
    return Table("Scores by class", "Precision is empty where a model never predicts the class.", columns, rows)


def _score(value: float | None) -> str | None:
    return None if value is None else f"{value:.3f}"


def _confusion(side: str, details: Details) -> Figure:
    background = len(details.names)
    shown = [details.classes[place].category for place in _commonest(details, _MOST_CLASSES)]
    absent = (
        {predicted for _, predicted, _ in details.confusion}
        - {scores.category for scores in details.classes}
        - {background}
    )
    shown = sorted(shown + sorted(absent)[: _MOST_CLASSES - len(shown)])  # not in the split, and yet predicted
    shown += [] if details.threshold is None else [background]
    totals = {scores.category: scores.objects for scores in details.classes}
    where = " By boxes, at IoU 0.5 and the model's threshold. The last row holds false alarms, the last column misses."
    caption = ("" if details.threshold is None else where) + _left_out(details)
    return confusion_figure(f"Confusion, {side}", caption.strip(), details.confusion, details.names, shown, totals)


def confusion_figure(
    title: str, caption: str, confusion: Confusion, classes: list[str], shown: list[int], totals: Mapping[int, int]
) -> Figure:
    """`totals` holds each class's objects."""
    pairs = {(true, predicted): count for true, predicted, count in confusion}
    counts = [[pairs.get((true, predicted), 0) for predicted in shown] for true in shown]
    totals = {**totals, len(classes): sum(pairs.values())}  # or a single false alarm would fill its row
    shares = np.array(counts) / np.array([[totals.get(true) or 1] for true in shown])
    trace = {
        "type": "heatmap",
        "z": shares.round(3).tolist(),
        "text": [[str(count or "") for count in row] for row in counts],
        "texttemplate": "%{text}",
        "hovertemplate": "%{text}<extra></extra>",
        "colorscale": [[0, "#f6f8fa"], [1, BLUE]],
        "showscale": False,
        "zmin": 0,
        "zmax": 1,
        "xgap": 2,
        "ygap": 2,
    }
    names = [[*classes, "background"][category] for category in shown]
    layout = {"xaxis": axis("Predicted") | named_axis(names), "yaxis": axis("True") | rows_axis(names)}
    caption = f"Counts, shaded by their share of the true class. {caption}".strip()
    return Figure(title, caption, [trace], layout, height=max(300, 160 + 20 * len(shown)))


def _curves(sides: Sides, first: Details) -> list[Figure]:
    panels = [("all classes", list(range(len(first.classes))))]
    if len(first.classes) > 1:
        panels += [(first.names[first.classes[place].category], [place]) for place in _commonest(first, _MOST_CURVES)]
    figures: list[Figure] = []
    for name, places in panels:
        traces = []
        for side, details in sides.items():
            classes = [details.classes[place] for place in places]
            curve = np.mean([scores.curve for scores in classes], axis=0).tolist()
            dash = "solid" if side == "tuned" else "dash"
            traces.append(line(side, np.linspace(0, 1, len(curve)).tolist(), curve, SIDES[side], dash=dash))
            chosen = [fmean(c.recall for c in classes)], [fmean(c.precision or 0.0 for c in classes)]
            mark = dots(side, *chosen, SIDES[side], [label(details.threshold)], line={"color": INK, "width": 1})
            traces.append(mark | _UNCLIPPED | {"showlegend": False})
        layout = {"xaxis": axis("Recall", range=[0, 1.02]), "yaxis": axis("Precision", range=[0, 1.03])}
        caption = "" if figures else "The best precision at each recall, at IoU 0.5. A dot marks the model's threshold."
        width = "half" if len(panels) in (1, 4) else "third"
        figures.append(Figure(f"Precision and recall, {name}", caption, traces, layout, 260, width))
    return figures


def _gallery(sides: Sides, first: Details) -> Gallery:
    rows = [
        (sample, {"labels": sample.labels} | {side: each.samples[place].predictions for side, each in sides.items()})
        for place, sample in enumerate(first.samples)
    ]
    caption = "The pictures are evenly spaced by name, not chosen."
    if first.threshold is not None:
        caption += " Each model is at its own threshold. The numbers count the objects drawn: in a crowd, only some."
    return Gallery("Predictions side by side", caption, first.names, rows)
