import numpy as np
import pytest
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from yolotune.analysis.classification import class_averages


def test_the_averages_are_scikit_learns():
    true, predicted = np.random.default_rng(0).integers([[4], [3]], size=(2, 60))
    macro = precision_recall_fscore_support(true, predicted, average="macro", zero_division=0)[:3]
    ours = class_averages([(a, b, 1) for a, b in zip(true, predicted, strict=True)], 4)
    assert list(ours.values()) == pytest.approx([accuracy_score(true, predicted), *macro])
