import pytest

from tests.simulated import Curves, run
from yolotune.domain.events import Planned
from yolotune.search.extension import with_affordable_seeds
from yolotune.search.scheduler import make_plan
from yolotune.search.simulator import simulate


@pytest.mark.parametrize(("was", "budget", "seeds"), [(7, 8.0, 1), (7, 9.0, 2), (14, 15.0, 2), (3, 15.0, 3)])
def test_a_larger_budget_adds_only_the_seeds_that_it_pays_for(was, budget, seeds):
    history = run(recipe="random", budget=was)
    job = with_affordable_seeds(history.job.model_copy(update={"budget": budget}), history)
    history.apply(Planned(plan=make_plan(job, False, budget)))
    simulate(history, Curves())
    assert history.spent <= budget * job.epochs and len(history.by_stage["baseline"]) == seeds
