"""Two jobs side by side."""

from dataclasses import dataclass
from statistics import fmean

from yolotune.domain.history import History
from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.report.blocks import Block, Figure, Table, Text
from yolotune.report.charts import BLUE, RED, axis, line
from yolotune.report.sections.outcome import headline
from yolotune.report.sections.search import best_against_compute
from yolotune.report.verdict import conclude


@dataclass(frozen=True)
class Summary:
    name: str
    setup: Setup
    facts: dict[str, object]
    settings: Config
    progress: tuple[list[float], list[float]]


def summarise(history: History, name: str) -> Summary:
    setup, best = history.setup, history.winner or history.leader()
    result = conclude(history) if history.succeeded else None
    facts = {"Verdict": "Failed" if history.failure else "Not finished"} | headline(history, result)
    for side in ("baseline", "tuned"):
        if result and (scores := getattr(result.comparison, side)):
            facts[f"{side.capitalize()} on {result.comparison.split}"] = f"{fmean(scores):.3f}"
    facts |= {"Objective": setup.objective.name, "Model": history.created.model_name, "Recipe": history.job.recipe}
    facts |= {"Epochs": setup.epochs, "Image size": setup.imgsz, "Dataset hash": setup.dataset.digest[:12]}
    return Summary(name, setup, facts, best.config if best else {}, best_against_compute(history))


def comparison_blocks(first: Summary, second: Summary) -> list[Block]:
    both = (first, second)
    differ = {
        "pictures": first.setup.dataset.digest != second.setup.dataset.digest,
        "objectives": first.setup.objective != second.setup.objective,
    }
    warnings = [
        Text(f"These jobs have different {what}, so their scores cannot be compared.", "warning")
        for what, does in differ.items()
        if does
    ]
    traces = [
        line(job.name, *job.progress, colour, shape="hv", dash=dash)
        for job, colour, dash in zip(both, (BLUE, RED), ("solid", "dash"), strict=True)
    ]
    layout = {"xaxis": axis("Compute, in full trainings"), "yaxis": axis("Best objective on val"), "showlegend": True}
    facts = [[name, *(job.facts.get(name) for job in both)] for name in first.facts | second.facts]
    settings = [[name, *(job.settings.get(name) for job in both)] for name in first.settings | second.settings]
    return [
        *warnings,
        Figure(
            "Best score against compute",
            "Each job's compute is in its own full trainings.",
            traces,
            layout,
            width="full",
        ),
        Table("Outcome", "", ["Measure", "A", "B"], facts, "half"),
        Table("Best settings found", "", ["Setting", "A", "B"], settings, "half"),
    ]
