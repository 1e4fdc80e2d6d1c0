"""The tables and figures of `de-mfo-bo`."""

from collections.abc import Mapping
from itertools import accumulate

from yolotune.domain.details import Inspection
from yolotune.domain.history import History
from yolotune.domain.trial import Trial
from yolotune.report.blocks import Block, Figure, Table, Text
from yolotune.report.charts import FAINT, count_axis, dots, label, line
from yolotune.report.sections import method_parts as parts
from yolotune.report.sections.generations import Lines, by_generation, trajectories
from yolotune.report.sections.search import score_axis
from yolotune.report.sections.settings import varied
from yolotune.search.evolution import Evolution
from yolotune.search.listed import best_first
from yolotune.search.recipes import method_in
from yolotune.search.recipes.de_mfo_bo import EXPLORE, REFINE, VALIDATE
from yolotune.search.samplers.pinned import agrees

_RADAR_TRIALS = 4


def blocks(history: History, inspections: Mapping[str, Inspection]) -> list[Block]:
    explore = method_in(history).stage(Evolution)
    groups = {str(pins.get("optimizer", "all")): pins for pins in explore.populations}
    evolved: Lines = {}
    for place, (name, pins) in enumerate(groups.items()):
        generations = [generation.trials for generation in explore.generations(history, pins)]
        evolved[name] = by_generation(generations, 0, 0.6 * ((place + 0.5) / len(groups) - 0.5))
    if not any(evolved.values()):
        return [Text("No individual has finished its short schedule yet.", "absent")]
    staged = {
        name: {
            stage: [t for t in history.by_stage[stage] if agrees(t.config, pins)]
            for stage in (EXPLORE, VALIDATE, REFINE)
        }
        for name, pins in groups.items()
    }
    refined: Lines = {
        name: [(call, t) for call, t in enumerate(stages[VALIDATE] + stages[REFINE]) if t.has_finished]
        for name, stages in staged.items()
    }
    short = f"after {explore.epochs} epochs"
    caption = "A dot is a complete short schedule, and a line the best so far. They rank only among themselves."
    found: list[Block] = [
        _table(history, staged),
        _scores(history, "The evolution", caption, evolved, "Generation", short),
    ]
    found.append(_time(staged))
    found += trajectories(history, evolved, "Generation", apart_from="optimizer")
    if any(refined.values()):
        caption = "A dot is a full training. Call 0 is the evolution's best, validated."
        found.append(_scores(history, "The refinement", caption, refined, "Call", "on val"))
        found += _radar(history, [trial for placed in refined.values() for _, trial in placed])
        found += trajectories(history, refined, "Call", apart_from="optimizer")
    return [*found, *parts.default_against_tuned(history, inspections)]


def _table(history: History, staged: dict[str, dict[str, list[Trial]]]) -> Table:
    settings = [name for name in varied(history) if name != "optimizer"]
    names = parts.metric_names(history.tried)

    def cells(best: Trial) -> list[object]:
        scores = [parts.digits(best.best), *parts.metric_cells(best, names)]
        return [best.number, best.epochs, *scores, *map(best.config.get, settings)]

    rows = [
        [name, stage, len(trials), *cells(best)]
        for name, stages in staged.items()
        for stage, trials in stages.items()
        for best in best_first(trials)[:1]
    ]
    columns = ["Optimizer", "Stage", "Trials", "Best trial", "Epochs", "Objective", *names, *settings]
    caption = "On validation. The scores of explore are of a short schedule, and cannot be compared with the others."
    return Table("The best of each stage", caption, columns, rows)


def _scores(history: History, title: str, caption: str, lines: Lines, across: str, when: str) -> Figure:
    traces = []
    for (name, placed), colour in zip(lines.items(), parts.COLOURS, strict=False):
        x, scores = [x for x, _ in placed], [trial.best or 0.0 for _, trial in placed]
        traces.append(dots(name, x, scores, colour, (f"trial {trial.number}" for _, trial in placed)))
        records = list(accumulate(scores, max))
        traces.append(line(name, x, records, colour, shape="hv", width=1) | {"showlegend": False})
    span = round(max(x for placed in lines.values() for x, _ in placed))
    return Figure(title, caption, traces, {"xaxis": count_axis(across, span), "yaxis": score_axis(history, when)})


def _time(staged: dict[str, dict[str, list[Trial]]]) -> Figure:
    minutes = {
        stage: {name: sum(trial.seconds for trial in stages[stage]) / 60 for name, stages in staged.items()}
        for stage in (EXPLORE, VALIDATE, REFINE)
    }
    return parts.grouped_bars("Time by stage", "Summed over the workers.", minutes, "Minutes of training")


def _radar(history: History, trials: list[Trial]) -> list[Figure]:
    space, names = history.setup.space, parts.metric_names(trials)
    settings = [name for name in varied(history) if name != "optimizer"][:8]
    spokes = [label(name, 16) for name in (*names, *settings)]
    traces = []
    for trial, colour in zip(best_first(trials)[:_RADAR_TRIALS], parts.COLOURS, strict=False):
        units = dict(zip(space.dimensions, space.encode(trial.config), strict=True))
        values = [*map(parts.best_epoch(trial).metrics.get, names), *(units[name] for name in settings)]
        radii = [round(value, 3) if value is not None and value >= 0 else None for value in values]
        name = label(f"trial {trial.number}, {trial.config.get('optimizer', '')}".rstrip(", "))
        closed = {"r": radii + radii[:1], "theta": spokes + spokes[:1]}
        traces.append({"type": "scatterpolar", "name": name, "line": {"color": colour, "width": 2}} | closed)
    layout = {
        "polar": {"radialaxis": {"range": [0, 1], "gridcolor": FAINT}, "angularaxis": {"gridcolor": FAINT}},
        "margin": {"l": 70, "r": 70, "t": 30, "b": 90},
        "legend": {"orientation": "h", "x": 0, "y": -0.12, "yanchor": "top"},
    }
    caption = "The best full trainings: their metrics on validation, and where in its range each setting lies."
    return [Figure("Metrics and settings", caption, traces, layout, 380)] if len(spokes) > 2 else []
