"""The objective against latency or size, in a job that searches or limits them."""

from yolotune.domain.history import History
from yolotune.domain.result import FrontPoint
from yolotune.domain.variant import VARYING, Measure
from yolotune.report.blocks import Block, Figure, Table
from yolotune.report.charts import INK, RED, axis, fate_dots, line, thinned
from yolotune.report.sections.search import score_axis

_TITLES = {"latency_ms": "Latency, in ms", "size_mb": "Size of the weights, in MB"}
_MOST_DOTS = 600


def trade_off(history: History, front: list[FrontPoint]) -> list[Block]:
    job = history.job
    measures = [measure for measure in dict.fromkeys([job.pareto, *job.limits]) if measure]
    blocks: list[Block] = [_figure(history, measure, front if measure == job.pareto else []) for measure in measures]
    if job.pareto and front:
        names = [name for name in VARYING if name in history.setup.space.dimensions]
        rows = [
            [point.trial, *map(point.config.get, names), point.measures[job.pareto], point.objective, point.epochs]
            for point in front
        ]
        caption = "Scores are from the search, on validation. Only the winner's is confirmed."
        blocks.append(
            Table("On the front", caption, ["trial", *names, job.pareto, "objective", "epochs"], rows, "half")
        )
    return blocks


def _figure(history: History, measure: Measure, front: list[FrontPoint]) -> Figure:
    scored = [t for t in history.trials.values() if t.curve and t.measures and not (t.has_failed or t.is_proxy)]
    drawn = thinned(sorted(scored, key=lambda trial: trial.best or 0.0), _MOST_DOTS)
    named = [history.trials[int(point.trial)] for point in front] + [t for t in scored if t is history.winner]
    traces = fate_dots(history, {trial.number: (trial.measures[measure], trial.best) for trial in drawn + named})
    if front:
        x, y = zip(*((point.measures[measure], point.objective) for point in reversed(front)), strict=True)
        traces.insert(0, line("front", x, y, INK, shape="hv", width=1))
    if drawn and (limit := history.job.limits.get(measure)):
        traces.append(line("limit", [limit] * 2, [drawn[0].best, drawn[-1].best], RED, dash="dash"))
    layout = {"xaxis": axis(_TITLES[measure], rangemode="tozero"), "yaxis": score_axis(history)}
    caption = "Up and left is better. A trial that was cut early shows the score that it had by then."
    return Figure("Pareto front" if front else f"Score against {measure}", caption, traces, layout)
