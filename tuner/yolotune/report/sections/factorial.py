"""The tables and figures of `factorial`."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from statistics import fmean, stdev

from yolotune.analysis.anova import Anova, anova
from yolotune.domain.details import Inspection
from yolotune.domain.history import History
from yolotune.report.blocks import Block, Figure, Spec, Table, Text
from yolotune.report.charts import BLUE, GREY, axis, line, named_axis, shown
from yolotune.report.sections import method_parts as parts
from yolotune.report.sections.early_window import early_window
from yolotune.report.sections.search import score_axis
from yolotune.search.design import Cell, Term
from yolotune.search.experiment import Experiment
from yolotune.search.recipes import method_in
from yolotune.search.recipes.factorial import FURTHER

_SIGNIFICANT = 0.05
_MOST_PAIRS = 15
_MOST_ALIASES = 4


def blocks(history: History, inspections: Mapping[str, Inspection]) -> list[Block]:
    experiment = method_in(history).stage(Experiment)
    scores, aliases = experiment.scores(history), _aliases(experiment)
    if not scores:
        return [*aliases, Text("No run of the design has finished yet.", "absent")]
    means, found = {cell: fmean(values) for cell, values in scores.items()}, anova(scores)
    scale = score_axis(history, f"at {experiment.fidelity}" if experiment.fidelity.imgsz else "on val")
    planned, finished = len(experiment.design.cells) * experiment.replicates, sum(map(len, scores.values()))
    missing = f"{finished} of the design's {planned} runs have finished, so an effect can be mixed up with others."
    p_values = {source.term: source.p for source in found.sources} if found else {}
    pairs = sorted(combinations(range(len(experiment.factors)), 2), key=lambda pair: p_values.get(pair, 2))
    return [
        *([Text(missing, "warning")] if finished < planned else []),
        _anova(experiment, found),
        *aliases,
        *_main_effects(experiment, means, scale),
        *(_interaction(experiment, means, pair, scale) for pair in pairs[:_MOST_PAIRS]),
        _cells(history, experiment),
        *early_window(history, experiment),
        *_further(history),
    ]


def _anova(experiment: Experiment, found: Anova | None) -> Block:
    if found is None:
        return Text("There is no analysis of variance: the runs are too few, or replicates do not differ.", "absent")
    total = found.error_squares + sum(source.squares for source in found.sources)
    rows: list[list[object]] = [
        [
            experiment.named(s.term),
            s.freedom,
            f"{s.squares:.3g}",
            f"{s.squares / total:.1%}",
            f"{s.f:.2f}",
            f"{s.p:.4f}",
            "yes" if s.p <= _SIGNIFICANT else "no",
        ]
        for s in found.sources
    ]
    error = found.error_squares
    rows.append(["error", found.error_freedom, f"{error:.3g}", f"{error / total:.1%}", None, None, None])
    caption = f"Type II sums of squares. At p up to {_SIGNIFICANT}, about one term in twenty is significant by chance."
    caption += " Interactions that are not listed count as error." if found.pooled else ""
    caption += " In a fraction, a term stands for its aliases too." if experiment.design.words else ""
    columns = ["Source", "Degrees of freedom", "Sum of squares", "Share", "F", "p", "Significant"]
    return Table("Analysis of variance", caption, columns, rows)


def _aliases(experiment: Experiment) -> list[Block]:
    design, rows = experiment.design, []
    for term in design.terms(2) if design.words else ():
        if others := design.aliases(term):
            more = f", and {len(others) - _MOST_ALIASES} more" if len(others) > _MOST_ALIASES else ""
            rows.append([experiment.named(term), ", ".join(map(experiment.named, others[:_MOST_ALIASES])) + more])
    caption = (
        f"This is a 1/{design.share} fraction, of resolution {design.resolution}. What it credits to a term on the "
        "left may belong to one on the right. Higher interactions are not listed."
    )
    return [Table("Aliases", caption, ["Term", "Cannot be told from"], rows)] if rows else []


def _marginal(means: dict[Cell, float], term: Term) -> dict[Cell, float]:
    groups = defaultdict(list)
    for cell, mean in means.items():
        groups[tuple(cell[place] for place in term)].append(mean)
    return {levels: fmean(values) for levels, values in sorted(groups.items())}


def _levels_axis(experiment: Experiment, place: int) -> Spec:
    name, levels = list(experiment.factors.items())[place]
    return axis(name) | named_axis(levels, range=[-0.4, len(levels) - 0.6])


def _main_effects(experiment: Experiment, means: dict[Cell, float], scale: Spec) -> list[Figure]:
    effects = [_marginal(means, (place,)) for place in range(len(experiment.factors))]
    heights = [value for effect in effects for value in effect.values()]
    figures = []
    for place, (name, effect) in enumerate(zip(experiment.factors, effects, strict=True)):
        margin = (max(heights) - min(heights)) / 10 or 0.01
        grand = line("mean", [-1, experiment.design.levels[place]], [fmean(means.values())] * 2, GREY, dash="dash")
        trace = parts.marked(line(name, [level for (level,) in effect], effect.values(), BLUE), 0)
        same_scale = scale | {"range": [min(heights) - margin, max(heights) + margin]}
        layout = {"xaxis": _levels_axis(experiment, place), "yaxis": same_scale, "showlegend": False}
        caption = "" if place else "Each level's mean over the cells, on one scale. The dashed line is the mean of all."
        figures.append(Figure(f"Main effect of {name}", caption, [grand, trace], layout, 240, "third"))
    return figures


def _interaction(experiment: Experiment, means: dict[Cell, float], pair: Term, scale: Spec) -> Figure:
    (name, levels), effect = list(experiment.factors.items())[pair[1]], _marginal(means, pair)
    traces = []
    for (number, level), colour in zip(enumerate(levels), parts.COLOURS, strict=False):
        points = {first: value for (first, second), value in effect.items() if second == number}
        traces.append(parts.marked(line(f"{name} {shown(level)}", points, points.values(), colour), 0))
    layout = {"xaxis": _levels_axis(experiment, pair[0]), "yaxis": scale, "showlegend": True}
    aliased = [experiment.named(term) for term in experiment.design.aliases(pair) if len(term) <= 2]
    caption = f"Aliased with {', '.join(aliased)}." if aliased else ""
    return Figure(experiment.named(pair), caption, traces, layout, 260, "third")


def _cells(history: History, experiment: Experiment) -> Table:
    runs, scores, ranking = experiment.runs(history), experiment.scores(history), experiment.ranking(history)
    rows = []
    for cell in [*ranking, *(cell for cell in runs if cell not in scores)]:
        values = scores.get(cell, [])
        summary = [
            parts.digits(fmean(values) if values else None, 4),
            parts.digits(stdev(values) if values[1:] else None, 4),
        ]
        trials = ", ".join(str(trial.number) for trial in runs[cell])
        failed = sum(trial.has_failed for trial in runs[cell])
        rows.append([*experiment.settings(cell).values(), *summary, len(values), failed, trials])
    first, last = experiment.window
    caption = (
        f"Best mean first, by each run's best on validation in epochs {first} to {last}. A failed run has no score, "
        "and puts its cell last."
    )
    return Table("The cells", caption, [*experiment.factors, "Mean", "Deviation", "Runs", "Failed", "Trials"], rows)


def _further(history: History) -> list[Block]:
    best = history.winner
    rows = []
    for name, setup in history.setup.further.items():
        trials = [trial for trial in history.by_stage[FURTHER] if trial.fidelity.data == name]
        baseline = next((trial for trial in trials if trial.config == setup.baseline), None)
        tuned = next((t for t in reversed(trials) if (t.config == best.config if best else t is not baseline)), None)
        before, after = (trial.best if trial and trial.has_finished else None for trial in (baseline, tuned))
        cells = [
            parts.digits(score) or (t.state.replace("_", " ") if t else "not trained")
            for score, t in ((before, baseline), (after, tuned))
        ]
        gain = None if before is None or after is None else f"{after - before:+.3f}"
        rows.append([name, setup.dataset.splits["train"].images, setup.dataset.splits["val"].images, *cells, gain])
    caption = (
        "The winning settings and that dataset's own baseline, each trained once there, on a seed that chose nothing. "
        "The scores are on its validation split. One seed shows only a large difference."
    )
    columns = ["Dataset", "Training pictures", "Validation pictures", "Baseline", "Winner", "Gain"]
    return [Table("On further datasets", caption, columns, rows)] if rows else []
