"""Speed-ups, intervals and the plot, from regrets by task, seed and budget."""

from pathlib import Path

import numpy as np

REFERENCE = 20
"""A peer's regret after this many full trainings is what we have to reach."""
OURS = "yolotune"
_RESAMPLES = 500

Regrets = dict[str, np.ndarray]
"""By tuner, with axes task, seed and budget."""


def speedup(budgets: list[float], ours: np.ndarray, goal: float) -> float:
    """From the budget after which we stay at or below the goal. Zero if we end above it; capped by our least budget."""
    above = np.flatnonzero(ours > goal)
    if not len(above):
        return REFERENCE / budgets[0]
    if (last := above[-1]) == len(budgets) - 1:
        return 0.0
    share = (ours[last] - goal) / (ours[last] - ours[last + 1])
    return float(REFERENCE / (budgets[last] + share * (budgets[last + 1] - budgets[last])))


def summarise(regrets: Regrets, budgets: list[float]) -> dict:
    """Intervals are 95%, from resampling tasks and seeds."""
    rng = np.random.default_rng(0)
    count = len(regrets[OURS])
    tasks = rng.integers(count, size=(_RESAMPLES, count, 1))
    means = {name: runs.mean(axis=(0, 1)) for name, runs in regrets.items()}
    resampled = {
        name: runs[tasks, rng.integers(runs.shape[1], size=(_RESAMPLES, 1, runs.shape[1]))].mean(axis=(1, 2))
        for name, runs in regrets.items()
    }
    peers = [name for name in regrets if name != OURS] if REFERENCE in budgets else []
    at = budgets.index(REFERENCE) if peers else 0

    def interval(name: str) -> list[float]:
        pairs = zip(resampled[OURS], resampled[name][:, at], strict=True)
        return np.quantile([speedup(budgets, ours, goal) for ours, goal in pairs], [0.025, 0.975]).tolist()

    return {
        "speedup": {name: speedup(budgets, means[OURS], means[name][at]) for name in peers},
        "speedup_interval": {name: interval(name) for name in peers},
        "regret": {name: mean.tolist() for name, mean in means.items()},
        "regret_interval": {name: np.quantile(r, [0.025, 0.975], axis=0).T.tolist() for name, r in resampled.items()},
    }


def plot(summaries: dict[str, dict], budgets: list[float], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.2 * len(summaries), 4.2), layout="constrained")
    panels = figure.subplots(1, len(summaries), squeeze=False)[0]
    for axes, (title, summary) in zip(panels, summaries.items(), strict=True):
        for name, regret in summary["regret"].items():
            style = {"color": "black", "linewidth": 2.2, "marker": "o"} if name == OURS else {"linewidth": 1.2}
            axes.plot(budgets, regret, label=name, **style)
        axes.fill_between(budgets, *np.transpose(summary["regret_interval"][OURS]), color="black", alpha=0.1, lw=0)
        axes.set(title=title, xscale="log", xlabel="Full trainings", ylim=(0, min(1, axes.get_ylim()[1])))
        axes.set_xticks(budgets, [f"{budget:g}" for budget in budgets])
        axes.minorticks_off()
    panels[0].set_ylabel("Regret (lower is better)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(file, dpi=100)
