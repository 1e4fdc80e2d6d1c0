"""What mattered."""

import math

from yolotune.analysis import importance as forest
from yolotune.analysis.rungs import compared, widest_epoch
from yolotune.domain.history import History
from yolotune.domain.result import Result
from yolotune.domain.space import Choice, Range
from yolotune.domain.trial import Trial
from yolotune.report.blocks import Block, Figure, Section, Spec, Text
from yolotune.report.charts import (
    BLUE,
    GREEN,
    GREY,
    INK,
    axis,
    bars,
    fate_dots,
    label,
    line,
    named_axis,
    rows_axis,
    thinned,
)
from yolotune.report.sections.search import score_axis
from yolotune.report.sections.settings import varied
from yolotune.report.sections.trade_off import trade_off

_SHOWN = 6
"""Settings with a slice and a parallel axis."""
_KEY = (
    "A dot is a trial: grey if cut early, green if trained in full, pale blue if unfinished. A diamond is the winner."
)
_MOST_DOTS = 600
_MOST_LINES = 150


def effects(history: History, result: Result | None) -> Section:
    return Section("What mattered", [*_settings(history), *trade_off(history, result.front if result else [])])


def _settings(history: History) -> list[Block]:
    epoch, space = widest_epoch(history), history.setup.space
    trials = [trial for trial in compared(history) if epoch and trial.epochs and trial.has_reached(epoch)]
    if epoch is None or len(trials) < 3:
        return [Text("There are too few trials to tell.", "absent")]
    failed = [trial for trial in compared(history) if trial.has_failed]
    scores = [trial.score_at(epoch) for trial in trials] + [-math.inf] * len(failed)
    if len(set(scores)) == 1:
        tie = f"All {len(trials):,} trials score {scores[0]:.3f} by epoch {epoch}"
        return [Text(f"{tie}, so they cannot tell which settings mattered.", "absent")]
    found = forest.importance([space.encode(trial.config) for trial in trials + failed], scores)
    names = list(space.dimensions)
    blocks: list[Block] = [
        Text(f"{len(trials):,} trials are compared at epoch {epoch}, by their best score until then.")
    ]
    if found:
        order = sorted(range(len(names)), key=lambda place: -found.shares[place])
        blocks.append(_importance(found, names, order))
        names = [names[place] for place in order]
    elif len(scores) < forest.FEWEST:
        blocks.append(
            Text(
                f"These are too few trials to tell which settings mattered; that takes {forest.FEWEST} or more.",
                "absent",
            )
        )
    else:
        why = "a model fitted to some of them predicts the others no better than chance would"
        blocks.append(Text(f"These trials cannot tell which settings mattered: {why}.", "absent"))
    names = [name for name in names if any(name in trial.config for trial in trials) and name in varied(history)]
    ranked = sorted(trials, key=lambda trial: -trial.score_at(epoch))
    drawn = [*thinned(ranked, _MOST_DOTS), *(trial for trial in ranked if trial is history.winner)]
    key = _KEY + (f" {_MOST_DOTS} are drawn, evenly spaced by score." if len(ranked) > _MOST_DOTS else "")
    key += " Failed trials are not drawn." if failed else ""
    if len(names) > _SHOWN:
        key = f"These are the {'leading' if found else 'first'} {_SHOWN} of {len(names)} settings. {key}"
    slices = [_slice(history, name, drawn, epoch) for name in names[:_SHOWN]]
    return [*blocks, Text(key), *slices, _parallel(history, names[:_SHOWN], ranked, epoch)]


def _importance(found: forest.Importance, names: list[str], order: list[int]) -> Figure:
    order = order[:12]
    shares, margins = ([values[place] for place in order] for values in (found.shares, found.margins))
    trace = bars("importance", shares, BLUE, hoverinfo="x")
    trace["marker"] = {
        "color": [BLUE if share > margin else GREY for share, margin in zip(shares, margins, strict=True)]
    }
    trace["error_x"] = {"array": margins, "color": INK, "thickness": 1, "width": 3}
    layout = {
        "xaxis": axis("Share of the effect", tickformat=".0%", range=[0, 1.02]),
        "yaxis": rows_axis([names[place] for place in order]),
    }
    caption = (
        "How much worse a forest of trees predicts unseen trials with the setting shuffled, give or take two standard "
        f"errors. Grey is within noise. The forest's predictions have a rank correlation of {found.skill:.2f} with the "
        "scores. Failed trials count as the worst. A sampler that learns moves several settings together, so one can "
        "take credit for another: check it against its slice below."
    )
    if len(names) > len(order):
        caption += f" These are the leading {len(order)} of {len(names)} settings."
    return Figure("Importance", caption, [trace], layout, height=80 + 24 * len(order), width="full")


def _slice(history: History, name: str, trials: list[Trial], epoch: int) -> Figure:
    dimension = history.setup.space.dimensions[name]
    values = {t.number: t.config[name] for t in trials if name in t.config and dimension.contains(t.config[name])}
    across: dict[int, object] = dict(values)
    if isinstance(dimension, Choice):
        across = {n: dimension.choices.index(value) + (n * 0.618 % 1 - 0.5) * 0.4 for n, value in values.items()}
        scale = named_axis(dimension.choices, range=[-0.5, len(dimension.choices) - 0.5])
    else:
        scale = whole_range(dimension)
    places = {number: (x, history.trials[number].score_at(epoch)) for number, x in across.items()}
    layout = {"xaxis": axis(name) | scale, "yaxis": score_axis(history, f"by epoch {epoch}"), "showlegend": False}
    return Figure(f"Score against {name}", "", fate_dots(history, dict(places)), layout, 240, "third")


def whole_range(dimension: Range) -> Spec:
    low, high = (math.log10(end) if dimension.log else end for end in (dimension.low, dimension.high))
    scale: Spec = {"range": [low - (high - low) / 20, high + (high - low) / 20]}
    if dimension.log:
        steps = (1,) if high - low > 2.5 else (1, 3) if high - low > 1.2 else (1, 2, 5)
        ticks = [step * 10.0**power for power in range(math.floor(low), math.ceil(high) + 1) for step in steps]
        ticks = [tick for tick in ticks if dimension.contains(tick)]
        ticks = ticks if len(ticks) > 1 else [dimension.low, dimension.high]
        scale |= {"type": "log", "tickvals": ticks, "ticktext": [label(tick) for tick in ticks]}
    return scale


def _parallel(history: History, names: list[str], ranked: list[Trial], epoch: int) -> Figure:
    """Drawn as lines, since Plotly's own kind needs WebGL, and neither prints nor saves as vectors."""
    space, top = history.setup.space, math.ceil(len(ranked) / 5)
    best, worst = ranked[0].score_at(epoch), ranked[-1].score_at(epoch)

    def bundle(name: str, trials: list[Trial], colour: str, width: float) -> Spec:
        heights: list[float | None] = []
        for trial in trials:
            units = dict(zip(space.dimensions, space.encode(trial.config), strict=True))
            heights += [None if math.isnan(units[each]) else round(units[each], 3) for each in names]
            heights += [(trial.score_at(epoch) - worst) / (best - worst or 1), None]
        return line(name, [*range(len(names) + 1), None] * len(trials), heights, colour, width=width) | {
            "hoverinfo": "skip"
        }

    traces = [
        bundle("the rest", thinned(ranked[top:], _MOST_LINES), GREY, 1) | {"opacity": 0.6},
        bundle("best fifth", thinned(ranked[:top], _MOST_LINES // 4), GREEN, 1.5),
    ]
    traces += [bundle("winner", [trial], BLUE, 3) for trial in ranked if trial is history.winner]
    marks = [_marks(space.dimensions[name]) for name in names] + [{0.0: f"{worst:.3f}", 1.0: f"{best:.3f}"}]
    notes = [
        {"x": x, "y": y, "text": label(value, 16), "showarrow": False, "bgcolor": "rgba(255,255,255,0.85)"}
        for x, values in enumerate(marks)
        for y, value in values.items()
    ]
    across = named_axis([*names, "score"], showgrid=True, gridcolor=INK, showline=False, range=[-0.3, len(names) + 0.3])
    layout = {"xaxis": across, "yaxis": {"visible": False, "range": [-0.06, 1.06]}, "annotations": notes}
    caption = f"A line is a trial, from its settings to its score at epoch {epoch}, broken where one did not apply."
    if len(ranked) - top > _MOST_LINES:
        caption += " A sample is drawn, evenly spaced by score."
    return Figure("Parallel coordinates", caption, traces, layout, 340, "wide")


def _marks(dimension: Range | Choice) -> dict[float, object]:
    values = thinned(dimension.choices, 8) if isinstance(dimension, Choice) else [dimension.low, dimension.high]
    return {dimension.to_unit(value): value for value in values}
