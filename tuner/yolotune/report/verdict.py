"""What a finished history concludes."""

from statistics import fmean

from yolotune.analysis.comparison import gain_interval
from yolotune.domain.errors import JobError
from yolotune.domain.history import History
from yolotune.domain.result import Best, Comparison, FrontPoint, Result, Scores, Side, Spent, Verdict
from yolotune.domain.trial import Trial
from yolotune.search.confirmation import completed, repeats
from yolotune.search.front import front
from yolotune.search.promotion import ZERO


def conclude(history: History) -> Result:
    assert history.winner
    validation = Scores(baseline=_validation(history, "baseline"), tuned=_validation(history, "tuned"))
    side = _preferred(history, validation)
    comparison = _compare(history)
    verdict = _verdict(side, comparison)
    winner = Best(trial=str(history.winner.number), config=history.winner.config, measures=history.winner.measures)
    exported = best_repeat(history, side)
    kept = Best(trial=str(exported.number), config=exported.config, measures=exported.measures)
    return Result(
        objective=history.setup.objective.name,
        verdict=verdict,
        summary=_summary(history, verdict, validation, comparison),
        exported=side,
        trials=len(history.tried),
        best=winner if side == "tuned" else kept,
        winner=winner,
        validation=validation,
        comparison=comparison,
        spent=Spent(
            epochs=history.spent,
            full_trainings=round(history.cost / history.setup.epochs, 3),
            seconds=round(history.seconds, 1),
        ),
        warnings=_warnings(history, validation),
        front=_front(history),
    )


def _front(history: History) -> list[FrontPoint]:
    if not (measure := history.job.pareto):
        return []
    scored = [trial for trial in history.searched if trial.curve and not trial.has_failed]
    return [
        FrontPoint(trial=str(t.number), config=t.config, measures=t.measures, objective=t.best or 0.0, epochs=t.epochs)
        for t in front(sorted(scored, key=lambda t: (-(t.best or 0.0), t.measures[measure])), measure)
    ]


def _baseline_is_over_limits(history: History) -> bool:
    variant = history.setup.variant_of(history.setup.baseline)
    return bool(variant and not variant.meets(history.job.limits))


def best_repeat(history: History, side: Side) -> Trial:
    """By validation: the one whose weights are exported."""
    return max(completed(history, side), key=lambda trial: trial.best or 0.0)


def _validation(history: History, side: Side) -> list[float]:
    return [trial.best for trial in completed(history, side) if trial.best is not None]


def _failures(history: History, side: Side) -> int:
    return sum(trial.has_failed for trial in repeats(history, side))


def _preferred(history: History, validation: Scores) -> Side:
    if not validation.baseline and not validation.tuned:
        raise JobError("Every repeat of the baseline and of the winner failed. Lower lr0, or try amp=false.")
    if _baseline_is_over_limits(history) and not validation.tuned:
        raise JobError("Every repeat of the winner failed, and the baseline is over the limits. Lower lr0.")
    if not validation.baseline or _baseline_is_over_limits(history):
        return "tuned"
    # Settings that fail on some seeds are no gift, however well they do on the others.
    if not validation.tuned or _failures(history, "tuned") > _failures(history, "baseline"):
        return "baseline"
    return "tuned" if fmean(validation.tuned) > fmean(validation.baseline) else "baseline"


def _compare(history: History) -> Comparison:
    baseline = [trial.evaluation for trial in completed(history, "baseline") if trial.evaluation]
    tuned = [trial.evaluation for trial in completed(history, "tuned") if trial.evaluation]
    before, after = [e.objective for e in baseline], [e.objective for e in tuned]
    return Comparison(
        split=history.setup.scored_split,
        baseline=before,
        tuned=after,
        gain=fmean(after) - fmean(before) if before and after else None,
        interval=gain_interval(baseline, tuned),
    )


def _verdict(side: Side, comparison: Comparison) -> Verdict:
    if side == "baseline":
        return "baseline_kept"
    if comparison.interval is None or comparison.split != "test":
        return "unconfirmed"
    return "improved" if comparison.interval[0] > 0 else "inconclusive"


def _summary(history: History, verdict: Verdict, validation: Scores, comparison: Comparison) -> str:
    name = history.setup.objective.name
    if comparison.gain is None:
        failed = "baseline" if validation.tuned else "winner"
        return f"Every repeat of the {failed} failed, so there is nothing to compare."
    if verdict == "baseline_kept":
        if _failures(history, "tuned") > _failures(history, "baseline"):
            return "The baseline is kept, because the best settings found fail on some seeds."
        return (
            f"Tuning did not beat the baseline, which is kept: on validation its {name} is "
            f"{fmean(validation.baseline):.3f}, against {fmean(validation.tuned):.3f} for the best settings found."
        )
    pictures = history.setup.dataset.splits[comparison.split].images
    change = (
        f"{name} went from {fmean(comparison.baseline):.3f} to {fmean(comparison.tuned):.3f} on {pictures} "
        f"{'unseen test' if comparison.split == 'test' else 'validation'} pictures, a gain of {comparison.gain:+.3f}"
    )
    if comparison.interval:
        change += " (95% interval {:+.3f} to {:+.3f})".format(*comparison.interval)
    if verdict == "improved":
        return f"Tuning helped: {change}."
    if verdict == "inconclusive" and _baseline_is_over_limits(history):
        return f"The tuned settings meet the limits and the baseline does not, with no proven gain: {change}."
    if verdict == "inconclusive":
        return f"Validation prefers the tuned settings, but the test split does not prove a gain: {change}."
    if comparison.split != "test":
        return f"{change}. The search chose on those same pictures, so proof needs a test split."
    return f"{change}. Proof needs two or more seeds a side: a budget from 8, or confirm_seeds=2."


def _warnings(history: History, validation: Scores) -> list[str]:
    warnings = [str(problem) for problem in history.setup.dataset.warnings if problem.kind == "leakage"]
    if all(abs(score) < ZERO for score in validation.baseline + validation.tuned):
        warnings.append("Every score is near zero: the model has barely begun to learn. Give it more epochs.")
    elif len(history.searched) > 2 and len({trial.best for trial in history.trials.values()}) == 1:
        warnings.append(
            "Every trial scored the same, so the search had nothing to go on. If that score is what guessing gets, "
            "give the model more epochs; if it is perfect, give it harder validation pictures."
        )
    if _baseline_is_over_limits(history):
        baseline = history.setup.variant_of(history.setup.baseline)
        warnings.append(f"The baseline could not be exported, because {baseline} is over the limits.")
    sides: tuple[Side, Side] = ("baseline", "tuned")
    for side in sides:
        if failures := _failures(history, side):
            warnings.append(f"{failures} of the {len(repeats(history, side))} {side} repeats failed.")
    return warnings
