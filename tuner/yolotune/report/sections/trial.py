"""One trial."""

from yolotune.domain.duration import duration
from yolotune.domain.history import History
from yolotune.domain.trial import BASELINE, Trial
from yolotune.report.blocks import Block, Facts, Figure, Table, Text
from yolotune.report.charts import BLUE, GREEN, ORANGE, axis, count_axis, line
from yolotune.report.sections.record import CAUSES
from yolotune.report.sections.search import score_axis
from yolotune.search.confirmation import completed


def trial_blocks(history: History, trial: Trial) -> list[Block]:
    facts = {
        "State": trial.state.replace("_", " "),
        "Stage": trial.stage,
        "Epochs": f"{trial.epochs} of {trial.fidelity.schedule or history.setup.epochs}",
        **({"Fidelity": str(trial.fidelity)} if trial.is_proxy else {}),
        "Best on val": "none" if trial.best is None else f"{trial.best:.3f}",
        "Seed": trial.seed,
        "Time": duration(trial.seconds),
    }
    blocks: list[Block] = [Text(CAUSES[trial.state], "verdict failed")] if trial.has_failed else []
    blocks.append(Facts(facts, "tiles"))
    if trial.curve:
        blocks += _curves(history, trial)
    elif trial.is_pending:
        blocks.append(Text("Its curves come when it reaches a rung or a checkpoint.", "absent"))
    return [*blocks, Table("Settings", "", ["Setting", "Value"], list(trial.config.items()), "half")]


def _curves(history: History, trial: Trial) -> list[Figure]:
    epochs = [epoch.epoch for epoch in trial.curve]
    marked = {"mode": "lines+markers" if len(epochs) < 40 else "lines"}
    scores = [line("this trial", epochs, [epoch.objective for epoch in trial.curve], BLUE) | marked]
    for other in completed(history, "baseline")[:1] if trial.stage != BASELINE and not trial.is_proxy else ():
        scores.append(
            line("baseline", [e.epoch for e in other.curve], [e.objective for e in other.curve], ORANGE, dash="dash")
        )
    losses = [
        line("training", epochs, [epoch.train_loss for epoch in trial.curve], BLUE) | marked,
        line("validation", epochs, [epoch.val_loss for epoch in trial.curve], GREEN, dash="dash"),
    ]
    return [
        Figure("Score", "", scores, {"xaxis": count_axis("Epoch", history.setup.epochs), "yaxis": score_axis(history)}),
        Figure(
            "Loss",
            "The gains are divided out, so trials can be compared.",
            losses,
            {"xaxis": count_axis("Epoch", history.setup.epochs), "yaxis": axis("Loss")},
        ),
    ]
