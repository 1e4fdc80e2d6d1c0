import numpy as np
import pytest

from tests.methods import Papers, merit, method
from yolotune.domain.errors import InputError
from yolotune.domain.fidelity import Fidelity
from yolotune.domain.metrics import check_objective, read_objective
from yolotune.domain.space import Space
from yolotune.search.samplers.differential import DifferentialEvolution


def of(history, stage, optimizer):
    return [trial for trial in history.by_stage[stage] if trial.config["optimizer"] == optimizer]


def test_each_optimizer_is_explored_short_validated_once_and_refined():
    history = method("de-mfo-bo", workers=3, budget=70)
    assert history.job.objective == "harmonic" and history.job.train == {"patience": 100}
    for optimizer in ("SGD", "Adam"):
        explored, (validated,), refined = (of(history, stage, optimizer) for stage in ("explore", "validate", "refine"))
        assert {(trial.fidelity, trial.state) for trial in explored} == {(Fidelity(schedule=5), "completed")}
        assert 30 <= len(explored) <= 55
        assert validated.config == max(explored, key=lambda trial: trial.best).config
        assert len(refined) == 15 and {trial.epochs for trial in refined} == {27}
    assert merit(history.winner.config) > 0.41


def test_five_generations_without_a_gain_end_the_evolution():
    history = method("de-mfo-bo", Papers(final=lambda _: 0.3, noise=0), budget=70, options={"calls": 0})
    assert len(of(history, "explore", "SGD")) == 5 + 5 * 5


def test_the_factor_falls_linearly_and_the_evolution_converges():
    evolution = DifferentialEvolution(20, 60, 0.9, (0.9, 0.4), 11, 60, 0)
    assert [evolution.factor(generation) for generation in (0, 5, 10, 50)] == pytest.approx([0.9, 0.65, 0.4, 0.4])

    def bowl(config):
        return sum((value - 1) ** 2 for value in config.values())

    *_, last = evolution.evolve(Space(dimensions=dict.fromkeys("abc", (-5, 5))), [], bowl, np.random.default_rng(0))
    assert min(map(bowl, last)) < 1e-3


def test_the_harmonic_mean_is_an_objective_for_any_task():
    objective = read_objective("harmonic", "detect", {0: "cell"}, {0: 1})
    assert objective.name == "harmonic(precision, recall, mAP50-95)"
    assert objective.score({"precision": 0.5, "recall": 0.25, "mAP50-95": 0.1}) == pytest.approx(3 / 16)
    assert objective.score({"precision": 0.5, "recall": 0, "mAP50-95": 0.1}) == 0
    assert objective.score({"precision": float("nan"), "recall": 1, "mAP50-95": 0.1}) == 0
    assert list(read_objective("Harmonic", "classify", {}, {}).weights) == ["precision", "recall", "top1"]
    assert read_objective("harmonic(map50(B), recall)", "segment", {}, {}).name == "harmonic(mAP50(B), recall(M))"
    with pytest.raises(InputError, match="Did you mean recall"):
        check_objective("harmonic(precision,recal)")
