import numpy as np
import pytest

from benchmarks.genetic import FUNCTIONS, TOLERANCE, evolve
from tests.methods import Papers, merit, method
from yolotune.domain.space import Choice, Range
from yolotune.search.evolution import Evolution
from yolotune.search.recipes import method_in
from yolotune.search.samplers.genetic import Genetic, fitness, gene_bits


def generations(history):
    return [generation.trials for generation in method_in(history).stage(Evolution).generations(history, {})]


def test_a_gene_has_the_bits_that_its_precision_takes():
    assert gene_bits(Range(low=-1, high=2), 1e-6) == 22
    assert [gene_bits(Range(low=1, high=high, integer=True)) for high in (2, 4, 5)] == [1, 2, 3]
    assert [gene_bits(Choice(choices=list(range(count)))) for count in (1, 2, 3, 4)] == [0, 1, 2, 2]


def test_a_lower_loss_has_a_higher_fitness_and_a_failure_none():
    assert fitness(np.array([1, 3, np.inf, 2]), 0.5).tolist() == [2.5, 0.5, 0, 1.5]


def test_the_best_survive_unchanged_and_the_worst_do_not_breed():
    chromosomes, losses, rng = np.eye(40, dtype=bool), np.arange(40.0)[::-1], np.random.default_rng(0)
    assert Genetic(40, 2, mutation=1).breed(chromosomes, losses, 40, rng)[:2].tolist() == chromosomes[[39, 38]].tolist()
    parents = sum(Genetic(40, 2, mutation=0).breed(chromosomes, losses, 1e6, rng)[2:].sum(axis=0) for _ in range(100))
    assert not parents[:6].any() and parents[6:].all()  # the worst 10% are replaced, and then 5% do not breed
    assert parents[36:].mean() / parents[6:36].mean() == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("name", ["Styblinski-Tang", "Michalewicz", "six-hump camel", "McCormick", "cross-in-tray"])
def test_it_finds_the_minimum_of_a_test_function(name):
    gap, _ = evolve(FUNCTIONS[name], Genetic(100, 100, precision={"x": 1e-4, "y": 1e-4}), seed=0)
    assert -1e-5 < gap <= TOLERANCE


def test_architecture_genes_evolve_around_trainings_that_adapt_and_stop():
    history = method("genetic", model="cnn:plain", task="classify", budget=80, epochs=5, workers=3)
    genes = {"lr0", "batch", "weight_decay", "dropout", "layers", "kernels", "kernel_size", "activation"}
    assert {name for name in history.winner.config if len({t.config[name] for t in history.tried}) > 1} == genes
    assert {"optimizer": "SGD", "lr_patience": 5, "loss_patience": 10}.items() <= history.winner.config.items()
    first, *_, last, _ = ([merit(trial.config) for trial in trials] for trials in generations(history))
    assert max(last) >= max(first) and np.mean(last) > np.mean(first)


@pytest.mark.parametrize(("source", "pick"), [("loss", min), ("objective", max)])
def test_fitness_comes_from_the_loss_unless_told_otherwise(source, pick):
    class Contrary(Papers):
        def epoch(self, trial, number):
            epoch = super().epoch(trial, number)
            return epoch.model_copy(update={"val_loss": 1 + self.final(trial.config)})

    first, second, *_ = generations(method("genetic", Contrary(noise=0), options={"fitness": source}))
    assert second[0] is pick(first, key=lambda trial: trial.best)


def test_a_warm_start_is_in_the_first_generation():
    first = method("genetic", warm_start=[{"lr0": 0.03, "batch": 8}]).tried[0].config
    assert first["batch"] == 8 and first["lr0"] == pytest.approx(0.03, rel=0.01)
