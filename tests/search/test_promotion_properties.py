from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from yolotune.domain.measurements import Epoch
from yolotune.domain.trial import Trial
from yolotune.search.promotion import ZERO, split, standings

RUNG = 2
SCORES = st.lists(st.sampled_from([0.0, ZERO / 2, 0.1, 0.2, 0.3, 0.5]), min_size=1, max_size=RUNG + 2)
STATES = st.sampled_from(["paused"] * 5 + ["running", "cut", "completed", "diverged", "out_of_memory"])
LOSSES = st.sampled_from([None, 1.0, 2.0])
RUNS = st.lists(st.tuples(SCORES, STATES, LOSSES), max_size=12)
PLACES = st.integers(1, 6)


def trials_of(runs):
    trials = []
    for number, (scores, state, loss) in enumerate(runs):
        curve = [Epoch(epoch=epoch, objective=score, val_loss=loss) for epoch, score in enumerate(scores, 1)]
        best = list(accumulate(scores, max))
        trials.append(Trial(number, "screen", {}, 0, len(scores), state=state, curve=curve, best_so_far=best))
    return trials


def decided(trials, places):
    return tuple({trial.number for trial in side} for side in split(standings(trials, RUNG), RUNG, places))


def best_of(scores):
    return max(scores) if max(scores) >= ZERO else 0


@given(RUNS, PLACES)
def test_each_sound_trial_on_the_rung_is_decided_and_none_is_cut_that_equals_one_of_the_places(runs, places):
    survivors, rest = decided(trials_of(runs), places)
    on_the_rung = {
        number: best_of(scores[:RUNG])
        for number, (scores, state, _) in enumerate(runs)
        if state == "completed" or (len(scores) >= RUNG and state not in ("diverged", "out_of_memory"))
    }
    assert survivors | rest == on_the_rung.keys() and not survivors & rest
    bar = min(sorted(on_the_rung.values(), reverse=True)[:places], default=0)
    assert all(on_the_rung[number] < bar for number in rest)
    assert all(on_the_rung[number] >= bar or best_of(runs[number][0]) > bar for number in survivors)


@given(RUNS, PLACES, st.randoms(use_true_random=False))
def test_the_order_of_arrival_decides_nothing(runs, places, random):
    trials = trials_of(runs)
    assert decided(random.sample(trials, len(trials)), places) == decided(trials, places)


@given(RUNS, RUNS, PLACES)
def test_a_trial_that_is_cut_early_would_have_been_cut_once_the_rung_was_full(runs, later, places):
    assert decided(trials_of(runs), places)[1] <= decided(trials_of(runs + later), places)[1]


@given(RUNS, PLACES)
def test_another_place_costs_no_survivor_its_own(runs, places):
    assert decided(trials_of(runs), places)[0] <= decided(trials_of(runs), places + 1)[0]
