"""Whether a factorial design's early window ranks its cells as full trainings do."""

import math
from collections import defaultdict
from statistics import fmean

from yolotune.analysis.early_window import FEWEST, rank_checks
from yolotune.domain.history import History
from yolotune.report.blocks import Block, Figure, Table, Text
from yolotune.report.charts import BLUE, dots, label
from yolotune.report.sections import method_parts as parts
from yolotune.report.sections.search import score_axis
from yolotune.search.design import Cell
from yolotune.search.experiment import Experiment, Window
from yolotune.search.recipes.factorial import CHECK, Options, window_of

_ENDS = (600 / 1500, 1000 / 1500, 1)
"""The paper's three, as shares of the last."""


def early_window(history: History, experiment: Experiment) -> list[Block]:
    """A design that was trained in full has its early windows for nothing."""
    options = Options.model_validate(history.job.options)
    first, last = window = window_of(history.setup.epochs, options)
    groups: dict[object, dict[Cell, float]] = defaultdict(dict)
    if size := experiment.fidelity.imgsz:
        groups[size] = {experiment.cell_of(t): t.best or 0.0 for t in history.by_stage[CHECK] if t.has_finished}
    else:
        for cell, values in experiment.scores(history).items():
            groups[experiment.settings(cell).get("imgsz", history.setup.imgsz)][cell] = fmean(values)
    windows = dict.fromkeys((first, max(first, math.ceil(share * last - 1e-9))) for share in _ENDS)
    means = {each: {cell: fmean(v) for cell, v in experiment.scores(history, each).items()} for each in windows}
    rows = [
        [pixels, *row]
        for pixels, final in groups.items()
        for each, early in means.items()
        if (row := _checks(each, early, final, options.top))
    ]
    pairs = {cell: (means[window][cell], score) for final in groups.values() for cell, score in final.items()}
    found = [_ranked(history, experiment, pairs)] if size and pairs else []
    if not rows:
        why = f"The early window is not checked: that takes {FEWEST} or more cells trained in full at one image size."
        return [*found, Text(why, "absent")]
    caption = (
        "Each window's best score against the full training's. Top and bottom count the early best and worst that stay "
        "so. Regret is how far the early winner ends below the best."
    )
    if size and len(pairs) < len(experiment.design.cells):
        caption += f" They cover only the {len(pairs)} cells that were trained in full."
    table = Table("Rank checks", caption, ["Pixels", "Epochs", "Cells", "R²", "Top", "Bottom", "Regret"], rows)
    names = [parts.spelt(experiment.settings(cell)) for cell in pairs]
    x, y = zip(*pairs.values(), strict=True)
    trace = dots("cell", x, y, BLUE, map(label, names))
    layout = {"xaxis": score_axis(history, f"in epochs {first} to {last}"), "yaxis": score_axis(history, "in full")}
    return [Figure("Early window against full training", "A dot is a cell.", [trace], layout), table, *found]


def _checks(window: Window, early: dict[Cell, float], final: dict[Cell, float], top: int) -> list[object] | None:
    if (checks := rank_checks([early[cell] for cell in final], list(final.values()), top)) is None:
        return None
    named = [f"{window[0]} to {window[1]}", len(final)]
    if checks.r_squared is None:
        return [*named, "all tie", None, None, None]
    fit = f"{checks.r_squared:.3f}" + (", reversed" if checks.is_reversed else "")
    return [
        *named,
        fit,
        f"{checks.top} of {checks.k}",
        f"{checks.bottom} of {checks.k}",
        parts.digits(checks.regret, 4),
    ]


def _ranked(history: History, experiment: Experiment, pairs: dict[Cell, tuple[float, float]]) -> Table:
    best = max(final for _, final in pairs.values())
    rows = [
        [*experiment.settings(cell).values(), *(parts.digits(value, 4) for value in (early, final, best - final))]
        for cell, (early, final) in sorted(pairs.items(), key=lambda item: -item[1][0])
    ]
    caption = "In the early window's order. The best in full is the winner."
    if checks := [trial.seconds for trial in history.by_stage[CHECK] if trial.has_finished and trial.seconds]:
        runs = fmean(trial.seconds for trial in history.by_stage[experiment.name] if trial.has_finished)
        caption += f" An early run took {runs / fmean(checks):.0%} of a full training's time."
    return Table("Early and in full", caption, [*experiment.factors, "Early", "In full", "Below the best"], rows)
