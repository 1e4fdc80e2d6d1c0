"""What the recipe did in each of its stages."""

from yolotune.analysis.rungs import Rung, rungs_of
from yolotune.domain.history import History
from yolotune.domain.plan import Plan
from yolotune.report.blocks import Block, Figure, Section, Table
from yolotune.report.charts import count_axis, fate_dots, named_axis, thinned
from yolotune.report.sections.search import score_axis

_MOST_DOTS = 500
_MOST_STAGES = 6


def recipe(history: History) -> Section:
    stages: dict[str, list[Rung]] = {}
    for rung in rungs_of(history):
        if any(trial.has_reached(rung.epoch) for trial in rung.trials):
            stages.setdefault(rung.stage, []).append(rung)
    blocks: list[Block] = []
    for rungs in list(stages.values())[:_MOST_STAGES]:
        blocks += [_proposals(history, rungs[0])] if len(rungs[0].trials) > 2 else []
        blocks += [_promotions(history, rungs)] if len(rungs) > 1 else []
    if history.plan:
        blocks.append(plan_table(history.plan, history.setup.epochs))
    return Section(f"The recipe: {history.job.recipe}", blocks)


def plan_table(plan: Plan, full_epochs: int) -> Table:
    rows = [
        [row.label, row.trials, f"{row.start + 1} to {row.stop}", f"{row.epochs * row.epoch_cost / full_epochs:.1f}"]
        for row in plan.rows
    ]
    caption = (
        "As made before the first trial. A cut moves later while scores tie, and unused epochs return to the budget."
    )
    return Table("The plan", " ".join([caption, *plan.notes]), ["Stage", "Trials", "Epochs", "Full trainings"], rows)


def _scores(rung: Rung) -> dict[int, float]:
    trials = [trial for trial in rung.trials if trial.has_reached(rung.epoch)]
    best = max(trials, key=lambda trial: (trial.epochs, trial.best))
    return {trial.number: trial.score_at(rung.epoch) for trial in (*thinned(trials, _MOST_DOTS), best)}


def _proposals(history: History, rung: Rung) -> Figure:
    traces = fate_dots(history, {number: (number, score) for number, score in _scores(rung).items()})
    layout = {"xaxis": count_axis("Trial", len(rung.trials)), "yaxis": score_axis(history, f"by epoch {rung.epoch}")}
    caption = f"In the order proposed. The dots rise if the sampler learns.{_sampled(rung)}"
    return Figure(f"Proposals in {rung.stage}", caption, traces, layout)


def _sampled(rung: Rung) -> str:
    return f" At most {_MOST_DOTS} of a rung are drawn, evenly spaced." if len(rung.trials) > _MOST_DOTS else ""


def _promotions(history: History, rungs: list[Rung]) -> Figure:
    traces, named = [], set()
    for place, rung in enumerate(rungs):
        spread = {n: (place + (n * 0.618 % 1 - 0.5) * 0.5, score) for n, score in _scores(rung).items()}
        for trace in fate_dots(history, dict(spread)):
            traces.append(trace | {"showlegend": trace["name"] not in named, "legendgroup": trace["name"]})
            named.add(trace["name"])
    layout = {"xaxis": named_axis(f"epoch {rung.epoch}" for rung in rungs), "yaxis": score_axis(history)}
    caption = f"Each trial's best score at each epoch where some were stopped.{_sampled(rungs[0])}"
    return Figure(f"Promotion in {rungs[0].stage}", caption, traces, layout)
