"""Did tuning help?"""

from statistics import fmean

from yolotune.domain.duration import duration
from yolotune.domain.history import History
from yolotune.domain.result import Comparison, Result
from yolotune.report.blocks import Block, Facts, Figure, Section, Table, Text
from yolotune.report.charts import INK, SIDES, axis, dots, line, rows_axis
from yolotune.search.confirmation import completed

_VERDICTS = {
    "improved": "Improved",
    "inconclusive": "Inconclusive",
    "unconfirmed": "Unconfirmed",
    "baseline_kept": "Baseline kept",
}


def outcome(history: History, result: Result | None) -> Section:
    setup = history.setup
    warnings = dict.fromkeys([*(result.warnings if result else ()), *map(str, setup.dataset.warnings)])
    blocks: list[Block] = [_opening(history, result), Facts(headline(history, result), "tiles")]
    blocks += [Text(warning, "warning") for warning in warnings]
    if result:
        blocks += [_seeds_figure(history, result.comparison), _seeds_table(history, result.comparison)]
    return Section("Verdict", blocks)


def headline(history: History, result: Result | None) -> dict[str, object]:
    return (_concluded(result) if result else _so_far(history)) | _spent(history)


def _opening(history: History, result: Result | None) -> Text:
    if result:
        return Text(result.summary, f"verdict {result.verdict}")
    if history.failure:
        return Text(f"The job failed. {history.failure}", "verdict failed")
    return Text("The job has not finished. Its scores are from the search, and unconfirmed.", "verdict")


def _concluded(result: Result) -> dict[str, object]:
    comparison = result.comparison
    facts: dict[str, object] = {"Verdict": _VERDICTS[result.verdict]}
    if comparison.gain is not None:
        facts[f"Gain on {comparison.split}"] = f"{comparison.gain:+.3f}"
    if comparison.interval:
        facts["95% interval"] = "{:+.3f} to {:+.3f}".format(*comparison.interval)
    return facts


def _so_far(history: History) -> dict[str, object]:
    facts: dict[str, object] = {}
    if leader := history.leader():
        facts["Best on val so far"] = f"{leader.best:.3f} by epoch {leader.epochs}"
    if baseline := [trial.best or 0.0 for trial in completed(history, "baseline")]:
        facts["Baseline on val"] = f"{fmean(baseline):.3f} by epoch {history.setup.epochs}"
    return facts


def _spent(history: History) -> dict[str, object]:
    spent: dict[str, object] = {
        "Trials": f"{len(history.tried):,}",
        "Full trainings": f"{history.cost / history.setup.epochs:,.1f}",
        "Time": duration(history.seconds),
    }
    return spent | ({"GPU-hours": f"{history.gpu_seconds / 3600:,.2f}"} if history.gpu_seconds else {})


def _seeds_figure(history: History, comparison: Comparison) -> Figure:
    traces = []
    for row, (side, scores) in enumerate({"baseline": comparison.baseline, "tuned": comparison.tuned}.items()):
        if scores:
            traces.append(line("mean", [fmean(scores)] * 2, [row - 0.28, row + 0.28], INK))
            apart = [row + 0.4 * ((place + 0.5) / len(scores) - 0.5) for place in range(len(scores))]
            traces.append(dots(side, scores, apart, SIDES[side], size=11, opacity=0.8) | {"hoverinfo": "x"})
    title = f"{history.setup.objective.name} on {comparison.split}"
    layout = {"xaxis": axis(title), "yaxis": rows_axis(["Baseline", "Tuned"]), "showlegend": False}
    caption = "A dot is one full training, on a seed that the search did not use. A bar is their mean."
    height = max(200, 40 + 29 * len(comparison.baseline + comparison.tuned))  # of the table beside it
    return Figure("Each seed's score", caption, traces, layout, height)


def _seeds_table(history: History, comparison: Comparison) -> Table:
    rows = [
        [side, trial.seed, f"{trial.best:.4f}", f"{trial.evaluation.objective:.4f}" if trial.evaluation else None]
        for side in ("baseline", "tuned")
        for trial in completed(history, side)
    ]
    caption = "Validation decided which side is exported. The saved weights were scored only after that."
    columns = ["Settings", "Seed", "Best on val", f"Weights on {comparison.split}"]
    return Table("The repeats", caption, columns, rows, "half")
