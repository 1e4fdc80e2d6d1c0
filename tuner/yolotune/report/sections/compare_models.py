"""The tables and figures of `compare-models`."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePath

from yolotune.analysis.classification import class_averages
from yolotune.domain.details import Inspection
from yolotune.domain.history import History
from yolotune.domain.trial import Trial
from yolotune.report.blocks import Block, Table, Text
from yolotune.report.sections import method_parts as parts
from yolotune.report.sections.models import confusion_figure
from yolotune.report.sections.settings import varied
from yolotune.search.listed import best_first
from yolotune.search.recipes.compare_models import COMPARE, HEATS

_MEASURES = ("accuracy", "precision", "recall", "F1")
_MOST_CLASSES = 25


def blocks(history: History, inspections: Mapping[str, Inspection]) -> list[Block]:
    stages = {title: history.by_stage[stage] for title, stage in (("In full", COMPARE), ("In the heats", HEATS))}
    tables = [_table(history, title, trials) for title, trials in stages.items() if trials]
    title, trials = next(((title, trials) for title, trials in stages.items() if _leaders(history, trials)), ("", []))
    if len(heats := _leaders(history, stages["In the heats"])) > len(_leaders(history, trials)):
        title, trials = "In the heats", list(heats.values())
    if not (leaders := _leaders(history, trials)):
        return [*tables, Text("No model has finished its training yet.", "absent")]
    classes, caption = history.setup.dataset.classes, f"{title}, each model's best."
    averages = {name: class_averages(trial.confusion.get("val", []), len(classes)) for name, trial in leaders.items()}
    figures = [
        parts.curves("Score by model", caption, leaders, ["objective"], f"{history.setup.objective.name} on val"),
        parts.loss_curves("Losses by model", leaders),
    ]
    if any(averages.values()):
        figures.append(parts.grouped_bars("Models compared", caption, averages, "On validation"))
    for name, trial in list(leaders.items())[: parts.MOST_LINES]:
        if confusion := trial.confusion.get("val"):
            totals = Counter[int]()
            for true, _, count in confusion:
                totals[true] += count
            seen = {category for true, predicted, _ in confusion for category in (true, predicted)}
            drawn = sorted(sorted(seen, key=lambda category: -totals[category])[:_MOST_CLASSES])
            note = "On validation." + (f" These are the {_MOST_CLASSES} commonest classes." * (len(seen) > len(drawn)))
            figures.append(confusion_figure(f"Confusion, {name}", note, confusion, classes, drawn, totals))
    return [*tables, *figures]


def _model(history: History, trial: Trial) -> str:
    return PurePath(str(trial.config.get("model", history.created.model_name))).name


def _leaders(history: History, trials: list[Trial]) -> dict[str, Trial]:
    leaders: dict[str, Trial] = {}
    for trial in best_first(trials):
        leaders.setdefault(_model(history, trial), trial)
    return leaders


def _table(history: History, title: str, trials: list[Trial]) -> Table:
    others = [
        name for name in varied(history) if name != "model" and len({str(t.config.get(name)) for t in trials}) > 1
    ]
    rows: list[list[object]] = []
    for trial in [*best_first(trials), *(trial for trial in trials if not trial.has_finished)]:
        row: list[object] = [_model(history, trial), *map(trial.config.get, others), trial.number]
        if not trial.has_finished:
            rows.append([*row, trial.state.replace("_", " "), *[None] * (2 + len(_MEASURES))])
            continue
        best = parts.best_epoch(trial)
        for split, loss in (("train", best.train_loss), ("val", best.val_loss)):
            confusion = next((counts for name, counts in trial.confusion.items() if name == split), [])
            averages = class_averages(confusion, len(history.setup.dataset.classes))
            objective = parts.digits(best.objective) if split == "val" else None
            rows.append(
                [*row, split, objective, parts.digits(loss, 4), *(parts.digits(averages.get(m)) for m in _MEASURES)]
            )
    caption = (
        f"Best first, at the best of {trials[0].target} epochs. Precision, recall and F1 are means over the classes. "
        "The training split is scored without augmentation, but its loss is the one seen in training."
    )
    columns = ["Model", *others, "Trial", "Split", "Objective", "Loss", *(m[0].upper() + m[1:] for m in _MEASURES)]
    return Table(title, caption, columns, rows)
