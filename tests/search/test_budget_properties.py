from random import Random

import pytest

from tests.disturbed import DisturbedJob
from tests.fuzzing import rounds
from yolotune.domain.errors import InputError
from yolotune.domain.events import Planned
from yolotune.search.extension import with_affordable_seeds
from yolotune.search.recipes import RECIPES, check_recipe
from yolotune.search.scheduler import make_plan


def check_to_the_end(job, budget, seed):
    history = job.history
    for _ in job.steps():
        assert sum(history.committed.values()) <= budget * history.job.epochs + 1e-4, f"seed {seed}"
    assert history.winner and not history.pending, f"seed {seed}"
    assert history.cost == pytest.approx(sum(trial.spent * trial.epoch_cost for trial in history.trials.values()))
    assert any(trial.evaluation for trial in history.by_stage["confirm"]), f"seed {seed}"


@rounds(5, 40)
@pytest.mark.parametrize("recipe", RECIPES)
def test_no_more_than_the_budget_is_ever_spent_or_promised_whatever_goes_wrong(recipe, seeds):
    planned = 0
    for seed in seeds:
        random = Random(f"{recipe} {seed}")
        budget, epochs = random.uniform(3, 11), random.choice([1, 2, 5, 12, 30])
        try:
            job = DisturbedJob(random, random.choice([1, 2, 7]), recipe, budget=budget, epochs=epochs)
            check_recipe(job.history.job)
        except InputError as error:
            assert str(error).startswith("budget: ")
            continue
        planned += 1
        check_to_the_end(job, budget, seed)

        budget += random.choice([0.1, 1, 4])
        larger = with_affordable_seeds(job.history.job.model_copy(update={"budget": budget}), job.history)
        job.record(Planned(plan=make_plan(larger, False, budget, history=job.history)))
        check_to_the_end(job, budget, seed)
    assert planned
