"""Did short runs rank like long ones?"""

from yolotune.analysis.agreement import FEWEST, rank_agreement
from yolotune.analysis.rungs import compared
from yolotune.domain.history import History
from yolotune.report.blocks import Figure, Section, Text
from yolotune.report.charts import BLUE, axis, count_axis, fate_dots, line, thinned
from yolotune.report.sections.search import score_axis

_TITLE = "Short runs against long ones"


def ranking(history: History) -> Section:
    if (agreement := rank_agreement(history)) is None:
        return Section(
            _TITLE,
            [
                Text(
                    f"There are too few trials to tell: that takes {FEWEST} whose scores differ, both early and late.",
                    "absent",
                )
            ],
        )
    earlier, long = agreement.earlier, agreement.epoch
    cuts = [trial.target for trial in compared(history) if trial.target < long]
    early = min(earlier, key=lambda correlation: abs(correlation.epoch - min(cuts, default=long / 3)))
    finding = (
        "Short runs ranked like longer ones"
        if early.low > 0.5
        else "Short runs ranked poorly"
        if early.high < 0.5
        else "Short runs ranked partly like longer ones"
        if early.low > 0
        else "These trials are too few to tell"
    )
    text = (
        f"{finding}. Among the {len(agreement.trials):,} trials that reached epoch {long}, the rank correlation with "
        f"epoch {early.epoch} is {early.value:.2f} (95% interval {early.low:.2f} to {early.high:.2f})."
    )
    if long < history.setup.epochs:
        text += f" Fewer than {FEWEST} trials were trained for longer."
    if cuts:
        text += " Trials that were cut are missing from it, which tends to lower it."
    epochs = [correlation.epoch for correlation in earlier]
    edge = [correlation.low for correlation in earlier] + [correlation.high for correlation in reversed(earlier)]
    band = line("95% interval", epochs + epochs[::-1], edge, BLUE, width=0) | {
        "fill": "toself",
        "fillcolor": "rgba(0,114,178,0.13)",
        "hoverinfo": "skip",
    }
    values = line("rank correlation", epochs, [correlation.value for correlation in earlier], BLUE) | {
        "mode": "lines+markers"
    }
    by_epoch = {"xaxis": count_axis("Epoch", long), "yaxis": axis(f"Correlation with epoch {long}", zeroline=True)}
    drawn = [*thinned(agreement.trials, 600), *(trial for trial in agreement.trials if trial is history.winner)]
    pairs = fate_dots(history, {trial.number: (trial.score_at(early.epoch), trial.score_at(long)) for trial in drawn})
    against = {
        "xaxis": score_axis(history, f"by epoch {early.epoch}"),
        "yaxis": score_axis(history, f"by epoch {long}"),
    }
    return Section(
        _TITLE,
        [
            Text(text),
            Figure(
                "Agreement by epoch",
                "Spearman's correlation: 1 is the same order, and 0 no relation.",
                [band, values],
                by_epoch,
            ),
            Figure("Early against late", "A dot is a trial.", pairs, against),
        ],
    )
