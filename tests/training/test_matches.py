import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from yolotune.domain.metrics import catalogue
from yolotune.training.matches import Matches

METRICS = catalogue("classify", dict(enumerate("abcdef")))


@pytest.mark.parametrize("seed", range(5))
def test_a_classifiers_macro_scores_are_scikit_learns_on_every_resample(seed):
    random = np.random.default_rng(seed)
    targets = random.integers(5, size=20)  # no picture shows the last class, and the first is never predicted
    predicted = np.where(random.random(20) < 0.5, targets, random.integers(6, size=20)).clip(1)
    matches = Matches.of_classifier(targets, predicted[:, None], 6)
    for counts in random.multinomial(20, [1 / 20] * 20, size=4):
        true, guessed = np.repeat(targets, counts), np.repeat(predicted, counts)
        expected = precision_recall_fscore_support(
            true, guessed, labels=np.unique(true), average="macro", zero_division=0
        )
        ours = [matches.measure(METRICS[name], counts[None])[0] for name in ("precision", "recall", "f1")]
        assert ours == pytest.approx(expected[:3])
