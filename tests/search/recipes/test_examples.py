from pathlib import Path

import pytest

from yolotune.domain.request import job_from_words
from yolotune.search.recipes import check_recipe
from yolotune.search.scheduler import make_plan

EXAMPLES = Path(__file__).parents[3] / "examples"
PAPERS = {
    "optimizer-random": {"optimizers": (6, 300), "search": (300, 300)},
    "compare-models": {"compare": (16, 100)},
    "de-mfo-bo": {"explore": (110, 5), "validate": (2, 800), "refine": (30, 800)},
    "genetic": {"evolve": (1000, 200)},
    "factorial": {"design": (48, 198), "further": (2, 198)},
    "factorial-anchors": {"design": (24, 198)},
}


@pytest.mark.parametrize("name", PAPERS)
def test_an_example_plans_its_paper_with_nothing_scaled_down(name):
    job = job_from_words([str(EXAMPLES / f"{name}.yaml")])
    check_recipe(job)
    plan = make_plan(job, False, job.budget)
    assert {row.stage: (row.trials, row.stop) for row in plan.rows[:-2]} == PAPERS[name]
    assert plan.notes == []
