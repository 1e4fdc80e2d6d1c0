"""A classifier's scores, from what it took for what."""

from collections import Counter
from statistics import fmean

from yolotune.domain.details import Confusion


def class_averages(confusion: Confusion, classes: int) -> dict[str, float]:
    """Accuracy, and means over the classes that the split shows. A detector's misses count as wrong."""
    true, predicted, right = Counter[int](), Counter[int](), Counter[int]()
    for was, taken_for, count in confusion:
        true[was] += count
        predicted[taken_for] += count
        right[was] += count * (was == taken_for)
    if not (shown := [category for category in range(classes) if true[category]]):
        return {}
    return {
        "accuracy": sum(right[c] for c in shown) / sum(true[c] for c in shown),
        "precision": fmean(right[c] / (predicted[c] or 1) for c in shown),
        "recall": fmean(right[c] / true[c] for c in shown),
        "F1": fmean(2 * right[c] / (true[c] + predicted[c]) for c in shown),
    }
