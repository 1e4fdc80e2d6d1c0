"""How much confirmation a larger budget pays for."""

from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.search.budget import confirm_seeds
from yolotune.search.confirmation import repeats


def with_affordable_seeds(job: Job, history: History | None) -> Job:
    """A larger budget may call for more seeds than it adds trainings, as from 7 to 8."""
    if not (history and history.plan and isinstance(job.budget, float)):
        return job
    left = job.budget - sum(history.committed.values()) / job.epochs
    baseline, tuned = len(repeats(history, "baseline")), len(repeats(history, "tuned"))
    seeds = confirm_seeds(job, job.budget)
    while seeds > history.plan.confirm_seeds and seeds - baseline + (seeds - tuned) * job.dearest_epoch > left + 1e-9:
        seeds -= 1
    return job.model_copy(update={"confirm_seeds": seeds})
