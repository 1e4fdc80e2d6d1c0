"""How the search went."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from yolotune.analysis.rungs import compared, rungs_of
from yolotune.domain.history import History
from yolotune.domain.trial import BASELINE, CONFIRM, Trial
from yolotune.report.blocks import Figure, Section, Spec, Text
from yolotune.report.charts import BLUE, FATES, ORANGE, axis, bars, by_fate, count_axis, fate, line, rows_axis, thinned
from yolotune.search.confirmation import completed

_MOST_CURVES = 80
"""Of each fate."""
_MOST_POINTS = 50
_MOST_WORKERS = 48
_MOST_SEGMENTS = 12_000


def search(history: History) -> Section:
    if not any(trial.curve for trial in history.trials.values()):
        return Section("The search", [Text("No trial has reported an epoch yet.", "absent")])
    return Section("The search", [_progress(history), *_all_curves(history), _funnel(history), _timeline(history)])


def best_against_compute(history: History) -> tuple[list[float], list[float]]:
    """Each new best score of the search, and the full trainings spent in all until then."""
    spent, epochs = [], 0.0
    scores: list[float] = []
    for _, segment in history.segments:
        trial = history.trials[segment.trial]
        is_comparable = not (trial.is_repeat or trial.is_proxy or trial.has_failed)
        for epoch in segment.epochs:
            epochs += trial.epoch_cost
            if is_comparable and (not scores or epoch.objective > scores[-1]):
                spent.append(epochs / history.setup.epochs)
                scores.append(epoch.objective)
    return ([*spent, epochs / history.setup.epochs], [*scores, scores[-1]]) if scores else ([], [])


def score_axis(history: History, suffix: str = "on val") -> Spec:
    objective = history.setup.objective
    return axis(f"{'harmonic mean' if objective.harmonic else objective.name} {suffix}")


def _progress(history: History) -> Figure:
    traces = [line("best of the search", *best_against_compute(history), BLUE, shape="hv")]
    if baseline := [trial.best or 0.0 for trial in completed(history, "baseline")]:
        whole = [0.0, history.cost / history.setup.epochs]
        traces.append(line("baseline, mean of seeds", whole, [fmean(baseline)] * 2, ORANGE, dash="dash"))
    layout = {"xaxis": axis("Compute, in full trainings"), "yaxis": score_axis(history), "showlegend": True}
    caption = "The best of many trials is partly luck, so the verdict rests on fresh seeds instead."
    return Figure("Best score against compute", caption, traces, layout)


def _all_curves(history: History) -> Iterator[Figure]:
    screened = [trial for trial in compared(history) if trial.is_proxy]
    caption = "A line is a trial. The winner and the baseline are shown with their repeats."
    if history.proxies and not screened:
        caption += " Trials at another fidelity are in the method's own section."
    yield _curves(history, "Learning curves", caption, [t for t in history.trials.values() if not t.is_proxy])
    if screened:
        caption = "A line is a screened trial. These scores rank only among themselves."
        yield _curves(history, f"Learning curves at {screened[0].fidelity}", caption, screened)


def _curves(history: History, title: str, caption: str, shown: list[Trial]) -> Figure:
    groups = by_fate(history, (trial for trial in shown if trial.curve))
    traces = [_curve_bundle(name, thinned(trials, _MOST_CURVES)) for name, trials in groups.items()]
    if any(len(trials) > _MOST_CURVES for trials in groups.values()):
        caption += f" At most {_MOST_CURVES} of each fate are drawn, evenly spaced."
    return Figure(
        title,
        caption,
        traces,
        {"xaxis": count_axis("Epoch", history.setup.epochs), "yaxis": score_axis(history), "showlegend": True},
    )


def _curve_bundle(name: str, trials: list[Trial]) -> Spec:
    points: list[tuple[int | None, float | None, int]] = []
    for trial in trials:
        points += [(epoch.epoch, epoch.objective, trial.number) for epoch in thinned(trial.curve, _MOST_POINTS)]
        points.append((None, None, 0))
    x, y, numbers = zip(*points, strict=True)
    style = {"width": 2 if name in ("winner", "baseline") else 1.2, "dash": "dot" if name == "baseline" else "solid"}
    hover: Spec = {"customdata": list(numbers), "hovertemplate": "trial %{customdata}, epoch %{x}: %{y:.3f}"}
    if any(trial.epochs == 1 for trial in trials):  # a line through one point is not drawn
        hover |= {"mode": "lines+markers", "marker": {"size": 4}}
    return line(name, x, y, FATES[name], **style) | hover


def _funnel(history: History) -> Figure:
    is_screened = compared(history) is history.proxies  # then the rungs are theirs, and the full trainings follow
    before, after = ([], history.searched) if is_screened else (history.proxies, [])
    steps = {trial.stage: history.by_stage[trial.stage] for trial in before}
    steps |= {f"{rung.stage}, epoch {rung.epoch}": rung.trials for rung in rungs_of(history)}
    steps |= {trial.stage: history.by_stage[trial.stage] for trial in after}
    steps |= {stage: trials for stage in (BASELINE, CONFIRM) if (trials := history.by_stage.get(stage))}
    counts = [Counter(fate(history, trial) for trial in trials) for trials in steps.values()]
    traces = [
        bars(name, [count[name] for count in counts], colour, hoverinfo="x+name")
        for name, colour in FATES.items()
        if any(name in count for count in counts)
    ]
    totals = [
        {"x": len(trials), "y": row, "text": f"{len(trials):,}", "showarrow": False, "xanchor": "left", "xshift": 2}
        for row, trials in enumerate(steps.values())
    ]
    across = count_axis("Trials", max(map(len, steps.values())))
    layout = {"xaxis": across, "yaxis": rows_axis(list(steps)), "barmode": "stack", "annotations": totals}
    caption = "How many trials were sent to each rung, and what became of them."
    return Figure("Rungs and stages", caption, traces, layout, height=max(280, 110 + 26 * len(steps)))


def _timeline(history: History) -> Figure:
    unit, seconds = ("hours", 3600) if history.seconds > 7200 else ("minutes", 60)
    lanes: dict[str, int] = {}
    free: dict[str, float] = defaultdict(float)
    spans = defaultdict(list)
    for ended, segment in history.segments[:_MOST_SEGMENTS]:
        if segment.epochs and (lane := lanes.setdefault(segment.worker, len(lanes))) < _MOST_WORKERS:
            began = max(ended - segment.seconds, free[segment.worker])  # the job's clock moves in steps
            free[segment.worker] = ended
            span = (lane, round(began / seconds, 4), (ended - began) / seconds, segment.trial)
            spans[fate(history, history.trials[segment.trial])].append(span)
    outline = {"color": "white", "width": 1 if len(history.segments) < 60 * len(lanes) else 0}
    traces = []
    for name in (name for name in FATES if name in spans):
        rows, starts, lengths, numbers = zip(*spans[name], strict=True)
        trace = bars(name, lengths, FATES[name], y=list(rows), base=list(starts), width=0.7, customdata=list(numbers))
        traces.append(trace | {"marker": trace["marker"] | {"line": outline}, "hovertemplate": "trial %{customdata}"})
    workers = [f"worker {number}" for number in range(1, min(len(lanes), _MOST_WORKERS) + 1)]
    layout = {"xaxis": axis(f"Time, in {unit}", rangemode="tozero"), "yaxis": rows_axis(workers), "barmode": "overlay"}
    caption = "A block is a stretch of training. A worker that is started again gets a new row."
    if len(lanes) > _MOST_WORKERS:
        caption += f" These are the first {_MOST_WORKERS} of {len(lanes)}."
    if len(history.segments) > _MOST_SEGMENTS:
        caption += f" It ends after {_MOST_SEGMENTS:,} blocks of {len(history.segments):,}."
    return Figure("Timeline by worker", caption, traces, layout, height=max(280, 110 + 16 * len(workers)))
