from collections import Counter

import pytest

from tests.methods import Papers, merit, method, planned
from tests.simulated import extend
from yolotune.domain.errors import InputError
from yolotune.domain.fidelity import Fidelity
from yolotune.domain.space import Space
from yolotune.search.design import fractions


def cells(trials):
    return Counter(str(trial.config) for trial in trials)


def test_every_cell_is_trained_on_two_seeds_at_the_papers_sizes():
    history = method("factorial", imgsz=832, budget=40, workers=3)
    assert len(cells(history.tried)) == 24 and set(cells(history.tried).values()) == {2}
    assert {trial.config["imgsz"] for trial in history.tried} == {352, 416, 832}
    assert history.winner.config == {"imgsz": 832, "box_loss": "giou", "neck": "spp", "activation": "mish"}
    assert history.plan.notes == []


def test_the_winner_is_the_best_mean_of_a_cell_that_never_failed_and_not_the_luckiest_run():
    class Lucky(Papers):
        def epoch(self, trial, number):
            scores = {0.1: (0.9, 0.1), 0.2: (0.6, 0.6), 0.3: (0.95, None)}.get(trial.config["lr0"], (0.5, 0.5))
            score = scores[trial.seed >= 1000]
            return score and super().epoch(trial, number).model_copy(update={"objective": score})

    history = method("factorial", Lucky(), space=Space(dimensions={"lr0": {"choices": [0.1, 0.2, 0.3]}}))
    assert (history.leader().config["lr0"], history.winner.config["lr0"]) == (0.3, 0.2)


def test_a_design_that_does_not_fit_is_a_fraction_whose_aliases_are_stated_and_which_more_budget_completes():
    history = method("factorial", budget=20)
    assert planned(history) == {"design": (24, 27)}
    assert "1/2 fraction of resolution 3" in history.plan.notes[0]
    assert "box_loss with neck \N{MULTIPLICATION SIGN} activation" in history.plan.notes[0]
    extend(history, 36.0, Papers())
    assert len(cells(history.tried)) == 24 and set(cells(history.tried).values()) == {2}
    with pytest.raises(InputError, match=r"Raise it by \d+ or more, or allow a fractional design"):
        method("factorial", budget=8, options={"fraction": False, "early": False})


@pytest.mark.parametrize(
    ("levels", "resolutions"),
    [
        ((2,) * 4, {8: 4}),
        ((2,) * 5, {16: 5, 8: 3}),
        ((2,) * 7, {64: 7, 32: 4, 16: 4, 8: 3}),
        ((2,) * 8, {128: 8, 64: 5, 32: 4, 16: 4}),
        ((3,) * 4, {27: 4, 9: 3}),
        ((3, 2, 2, 2, 2), {24: 4}),
        ((4, 2, 2), {}),
    ],
)
def test_fractions_have_the_best_known_resolution_and_are_balanced(levels, resolutions):
    _, *smaller = fractions(levels)
    assert {len(design.cells): design.resolution for design in smaller} == resolutions
    for design in smaller:
        for a, b in design.terms(2)[len(levels) :]:
            counts = Counter((cell[a], cell[b]) for cell in design.cells)
            assert len(counts) == levels[a] * levels[b] and len(set(counts.values())) == 1


def test_the_half_of_four_factors_has_the_textbooks_aliases():
    half = fractions((2,) * 4)[1]
    assert (half.aliases((0,)), half.aliases((0, 1))) == ([(1, 2, 3)], [(2, 3)])


def test_the_early_variant_stops_the_long_schedule_on_small_pictures_and_checks_cells_in_full():
    history = method("factorial", epochs=200, imgsz=832, budget=9, options={"early": True}, workers=2)
    design, checks = history.by_stage["design"], history.by_stage["check"]
    assert {(t.fidelity, t.epochs, t.key, t.config["imgsz"]) for t in design} == {(Fidelity(imgsz=416), 15, None, 832)}
    assert history.committed["design"] == 16 * 15 / 4
    ranked = sorted({merit(trial.config) for trial in design}, reverse=True)
    assert [ranked.index(merit(trial.config)) for trial in checks] == [0, 1, 4, 7]
    assert history.winner is checks[0] and checks[0].epochs == 200


def test_the_winner_meets_the_baseline_on_further_datasets_at_their_cost():
    history = method("factorial", budget=20, further_data={"night": "other"})
    tuned, baseline = history.by_stage["further"]
    assert (tuned.config, baseline.config) == (history.winner.config, history.setup.baseline)
    assert tuned.fidelity == baseline.fidelity == Fidelity(data="night") and baseline.epoch_cost == 2
    assert tuned.seed not in {trial.seed for trial in history.by_stage["design"]} and history.cost <= 20 * 27
