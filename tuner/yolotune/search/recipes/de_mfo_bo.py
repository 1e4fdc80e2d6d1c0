"""Explores on short schedules, validates the best in full, and refines from there, once for each optimizer.

From "Hyperparameter optimization of YOLO using differential evolution, multi-fidelity optimization, and Bayesian
optimization". The paper trains every parent again in each generation, where we remember its score.
"""

from pydantic import Field

from yolotune.domain.fidelity import Fidelity
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.plan import PlanRow
from yolotune.domain.record import Specification, Task
from yolotune.domain.space import Range
from yolotune.domain.trial import Trial
from yolotune.search.evolution import Evolution
from yolotune.search.listed import Listed, Training, best_first
from yolotune.search.recipes.brief import Brief, Dimensions, Method, Recipe
from yolotune.search.recipes.offer import has_standard_metrics, is_open, optimizers, with_space
from yolotune.search.samplers.differential import DifferentialEvolution
from yolotune.search.samplers.pinned import Pinned, agrees
from yolotune.search.samplers.priors import PriorsFirst
from yolotune.search.samplers.table import Searcher
from yolotune.search.turns import Turns

EXPLORE, VALIDATE, REFINE = "explore", "validate", "refine"

_SPACE: Dimensions = {
    "lr0": Range(low=1e-4, high=1e-2, log=True),
    "batch": Range(low=8, high=16, integer=True),
    "momentum": Range(low=0.85, high=0.95),
    "weight_decay": Range(low=1e-5, high=1e-3, log=True),
}


class Options(Specification):
    optimizers: list[str] = Field(default=["SGD", "Adam"], min_length=1)
    population: int = Field(default=5, ge=4, le=200)
    generations: int = Field(default=10, ge=0, le=200, description="At most, after the initial population.")
    crossover: float = Field(default=0.9, ge=0, le=1)
    first_factor: float = Field(default=0.9, gt=0, le=2, description="The mutation factor of the first generation.")
    last_factor: float = Field(default=0.4, gt=0, le=2)
    stall: int = Field(default=5, ge=1, description="Generations without a gain that end the evolution.")
    least_gain: float = Field(default=1e-4, ge=0)
    short_epochs: int = Field(default=5, ge=1, description="The complete schedule that scores an individual.")
    calls: int = Field(default=15, ge=0, le=10_000, description="Full trainings that refine each optimizer's best.")
    initial: int = Field(default=10, ge=0, description="How many of the calls are the initial design.")


def _tailor(job: Job, task: Task | None, options: Options) -> Job:
    job = with_space(job, task, _SPACE, optimizers(job, options.optimizers))
    patience = {"patience": 100} if is_open(job, "patience") else {}
    objective = job.objective or ("harmonic" if has_standard_metrics(job) else None)
    return job.model_copy(update={"train": job.train | patience, "objective": objective})


def _method(brief: Brief, options: Options) -> Method:
    epochs, groups = brief.epochs, brief.choices("optimizer")
    longest = epochs - 1 if "short_epochs" in options.model_fields_set else epochs // 2
    short = max(1, min(options.short_epochs, longest))
    one_generation = len(groups) * options.population
    in_full = one_generation * (1 + options.generations) * short + len(groups) * (1 + options.calls) * epochs

    def room(allowance: int) -> int:
        """For short schedules: all but one full training, if there are two."""
        return max(0, allowance - epochs if allowance >= 2 * epochs else allowance)

    def generations_in(allowance: int) -> int:
        share = max(1, round(options.generations * allowance / in_full))
        return max(0, min(share, options.generations, room(allowance) // (one_generation * short) - 1))

    generations = generations_in(brief.planned)
    explored = min(one_generation * (1 + generations), room(brief.planned) // short)
    trainings = max(0, brief.allowance - explored * short) // epochs
    validated = min(len(groups), trainings)
    refined = min(len(groups) * options.calls, trainings - validated)
    initial = round(min(options.initial, options.calls) * refined / max(1, len(groups) * options.calls))

    def best_of_each(history: History) -> list[Trial]:
        ranked = best_first(history.by_stage[EXPLORE])
        firsts = [next((trial for trial in ranked if agrees(trial.config, pins)), None) for pins in groups]
        return best_first(filter(None, firsts))

    def from_the_best(history: History) -> list[Pinned]:
        model, best = PriorsFirst(Searcher("gp"), 1 + initial), [trial.config for trial in best_of_each(history)]
        return [Pinned(model, pins, [config for config in best if agrees(config, pins)]) for pins in groups]

    evolution = DifferentialEvolution(
        options.population,
        generations,
        options.crossover,
        (options.first_factor, options.last_factor),
        generations_in(brief.first),
        options.stall,
        options.least_gain,
    )
    reserve = brief.planned - room(brief.planned)
    explore = Evolution(
        EXPLORE, evolution, groups, short, Fidelity(schedule=short), explored, explored * short, reserve
    )
    validate = Listed(
        VALIDATE,
        lambda history: [Training.complete(history, trial.config) for trial in best_of_each(history)],
        [PlanRow(stage=VALIDATE, trials=validated, start=0, stop=epochs)],
        after=(EXPLORE,),
    )
    refine = Turns(REFINE, from_the_best, epochs, refined, len(groups) * options.calls, after=(EXPLORE, VALIDATE))

    notes = []
    if short != options.short_epochs:
        notes.append(f"An individual trains for {short} epochs, because {options.short_epochs} would not be short.")
    if explored < one_generation:
        notes.append(f"Only {explored} of the {one_generation} initial individuals fit the budget.")
    if generations < options.generations:
        notes.append(f"The evolution gets {generations} of its {options.generations} generations.")
    if validated < len(groups):
        notes.append(f"{validated} of the {len(groups)} optimizers have their best validated in full.")
    if refined < len(groups) * options.calls:
        notes.append(
            f"The refinement gets {refined} of its {len(groups) * options.calls} trainings, with an initial design "
            f"of {initial} for each optimizer."
        )
    return Method([explore, validate, refine], notes)


DE_MFO_BO = Recipe(Options, _method, _tailor)
