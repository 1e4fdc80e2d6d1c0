"""The tables and figures of `optimizer-random`."""

from collections.abc import Mapping

from yolotune.domain.details import Inspection
from yolotune.domain.history import History
from yolotune.domain.trial import Trial
from yolotune.report.blocks import Block, Figure, Table, Text
from yolotune.report.charts import BLUE, GREY, count_axis, dots, line
from yolotune.report.sections import method_parts as parts
from yolotune.report.sections.search import score_axis
from yolotune.search.optimizer_screen import fault_of
from yolotune.search.recipes.optimizer_random import SCREEN, SEARCH, Options, kept
from yolotune.search.samplers.pinned import untuned


def blocks(history: History, inspections: Mapping[str, Inspection]) -> list[Block]:
    return [
        *_screen(history),
        *_search(history),
        *_changes(history),
        *parts.default_against_tuned(history, inspections),
    ]


def _screen(history: History) -> list[Block]:
    trials = {str(trial.config.get("optimizer")): trial for trial in history.by_stage[SCREEN]}
    if not trials:
        return []
    options = Options.model_validate(history.job.options)
    best = None if any(trial.is_pending for trial in trials.values()) else kept(history, options)

    def fate(trial: Trial) -> str:
        fault = fault_of(trial, options.overfit)
        if trial is best:
            return "kept, as none is sound" if fault else "kept"
        return "training" if trial.is_pending else f"dropped: {fault}" if fault else "sound"

    names = parts.metric_names(list(trials.values()))
    rows = [
        [name, t.number, fate(t), parts.digits(None if t.has_failed else t.best), *parts.metric_cells(t, names)]
        for name, t in trials.items()
    ]
    first = next(iter(trials.values()))
    caption = (
        f"On validation, at the best of {first.target} epochs, with every other setting at its default. An optimizer "
        f"has overfitted if its validation loss ends over {options.overfit:.0%} above its lowest, after rising for a "
        "fifth of the training or more, while its training loss fell."
    )
    if first.is_proxy:
        caption += " These short schedules rank only among themselves."
    table = Table("The optimizers", caption, ["Optimizer", "Trial", "Outcome", "Objective", *names], rows)
    if not (drawn := {name: trial for name, trial in trials.items() if trial.curve}):
        return [table]
    metrics = {name: parts.best_epoch(trial).metrics for name, trial in drawn.items() if not trial.has_failed}
    compared = {optimizer: {name: each.get(name) for name in names} for optimizer, each in metrics.items()}
    figures = [parts.grouped_bars("Metrics by optimizer", "", compared, "On validation")] if names and compared else []
    return [table, parts.loss_curves("Losses by optimizer", drawn), *figures]


def _search(history: History) -> list[Block]:
    scored = [(n, t.best or 0.0) for n, t in enumerate(history.by_stage[SEARCH], 1) if t.has_finished]
    if not scored:
        return [Text("The random search has finished no training.", "absent")]
    iterations, scores = zip(*scored, strict=True)
    records = [max(scores[: place + 1]) for place in range(len(scores))]
    traces = [dots("trial", iterations, scores, GREY), line("best so far", iterations, records, BLUE, shape="hv")]
    layout = {"xaxis": count_axis("Iteration", iterations[-1]), "yaxis": score_axis(history)}
    caption = f"The best is iteration {iterations[scores.index(max(scores))]} of {len(history.by_stage[SEARCH])}."
    return [Figure("The random search", caption, traces, layout)]


def _changes(history: History) -> list[Block]:
    if (best := history.winner or history.leader()) is None:
        return []
    defaults = untuned(history.setup, {name: value for name, value in best.config.items() if isinstance(value, str)})
    rows = [
        [name, defaults.get(name), value, parts.change(defaults.get(name), value)]
        for name, value in best.config.items()
        if not isinstance(value, str)
    ]
    caption = f"Trial {best.number} against the defaults with which its optimizer was screened."
    return [Table("Change in each setting", caption, ["Setting", "Default", "Tuned", "Change"], rows, "half")]
