"""The look that all figures share. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import html
import json
from collections.abc import Iterable, Sequence
from typing import TypeVar

from yolotune.domain.history import History
from yolotune.domain.trial import BASELINE, Trial
from yolotune.report.blocks import Figure, Spec

T = TypeVar("T")

BLUE, ORANGE, GREEN, SKY, PURPLE, RED = "#0072b2", "#e69f00", "#009e73", "#56b4e9", "#cc79a7", "#d55e00"
GREY, INK, FAINT, SAND = "#a9b1ba", "#1b2430", "#e7eaee", "#d9cf6a"
SIDES = {"baseline": ORANGE, "tuned": BLUE}
FATES = {
    "cut early": GREY,
    "unfinished": SKY,
    "other fidelity": SAND,
    "failed": PURPLE,
    "trained in full": GREEN,
    "baseline": ORANGE,
    "winner": BLUE,
}
"""In the order of drawing."""

_AXIS = {"gridcolor": FAINT, "linecolor": GREY, "zeroline": False, "automargin": True, "exponentformat": "none"}
_LAYOUT = {
    "font": {"family": "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif", "size": 12, "color": INK},
    "margin": {"l": 8, "r": 12, "t": 10, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
    "hovermode": "closest",
    "dragmode": False,  # or a finger could not scroll past a figure
}


def plotly_spec(figure: Figure) -> Spec:
    axes = {name: _AXIS | figure.layout.get(name, {}) for name in ("xaxis", "yaxis")}
    return {"data": figure.traces, "layout": _LAYOUT | figure.layout | axes | {"height": figure.height}}


def shown(value: object) -> str:
    match value:
        case None:
            return ""
        case bool() | list() | dict():
            return json.dumps(value)
        case float():
            return f"{value:.5g}" if abs(value) < 1e4 else f"{value:.0f}"
    return str(value)


def label(value: object, longest: int = 200) -> str:
    """Plotly reads some HTML in its texts, links included."""
    text = shown(value)
    return html.escape(text if len(text) <= longest else f"{text[: longest - 1]}…", quote=False)


def axis(title: str, **options: object) -> Spec:
    return {"title": {"text": label(title, 60), "standoff": 8}, **options}


def count_axis(title: str, span: int) -> Spec:
    """Plotly would put ticks between a few whole numbers."""
    return axis(title, dtick=1) if span < 10 else axis(title)


def named_axis(names: Iterable[object], **options: object) -> Spec:
    """For values 0, 1, 2 and so on. Plotly's own category axis would merge names that are cut to the same text."""
    ticks = [label(name, 24) for name in names]
    return {
        "tickvals": list(range(len(ticks))),
        "ticktext": ticks,
        "showgrid": False,
        "ticklabelstandoff": 4,
        "ticklabeloverflow": "allow",
        **options,
    }


def rows_axis(names: Sequence[object]) -> Spec:
    return named_axis(names, range=[len(names) - 0.4, -0.6])


def dots(
    name: str, x: Iterable[object], y: Iterable[object], colour: str, text: Iterable[str] = (), **marker: object
) -> Spec:
    trace = {"type": "scatter", "mode": "markers", "name": label(name, 40), "x": _short(x), "y": _short(y)}
    return trace | {"marker": {"color": colour, "size": 8} | marker, "text": list(text), "hoverinfo": "x+y+text"}


def line(name: str, x: Iterable[object], y: Iterable[object], colour: str, **style: object) -> Spec:
    """None breaks it, so one trace can hold many lines."""
    trace = {"type": "scatter", "mode": "lines", "name": label(name, 40), "x": _short(x), "y": _short(y)}
    return trace | {"line": {"color": colour, "width": 2} | style, "hoverinfo": "x+y+name"}


def bars(name: str, values: Iterable[float | None], colour: str, **options: object) -> Spec:
    trace = {"type": "bar", "orientation": "h", "name": label(name, 40), "x": _short(values)}
    return trace | {"marker": {"color": colour}, "textposition": "outside", "cliponaxis": False, **options}


def by_fate(history: History, trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    groups: dict[str, list[Trial]] = {name: [] for name in FATES}
    for trial in trials:
        groups[fate(history, trial)].append(trial)
    return {name: group for name, group in groups.items() if group}


def fate(history: History, trial: Trial) -> str:
    if trial.has_failed:
        return "failed"
    if trial.stage == BASELINE:
        return "baseline"
    if history.winner and history.winner.number in (trial.number, trial.repeats):
        return "winner"
    if trial.is_proxy and trial.has_finished:
        return "other fidelity"
    return {"cut": "cut early", "completed": "trained in full"}.get(trial.state, "unfinished")


def fate_dots(history: History, places: dict[int, tuple[object, object]]) -> list[Spec]:
    """A dot for each trial, by its number."""
    traces = []
    for name, trials in by_fate(history, (history.trials[number] for number in places)).items():
        x, y = zip(*(places[trial.number] for trial in trials), strict=True)
        size = 12 if name == "winner" else 8 if len(places) < 200 else 5
        symbol = {"winner": "diamond", "baseline": "square", "failed": "x"}.get(name, "circle")
        traces.append(dots(name, x, y, FATES[name], (f"trial {t.number}" for t in trials), size=size, symbol=symbol))
    return traces


def thinned(items: Sequence[T], most: int) -> list[T]:
    """Evenly spaced, from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(step * (len(items) - 1) / (most - 1))] for step in range(most)]


def _short(values: Iterable[object]) -> list[object]:
    return [float(f"{value:.5g}") if isinstance(value, float) else value for value in values]
