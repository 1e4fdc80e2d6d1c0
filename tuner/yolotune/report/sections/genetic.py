"""The tables and figures of `genetic`."""

from collections.abc import Mapping
from itertools import accumulate

from yolotune.analysis.fractal import FEWEST, box_dimension
from yolotune.domain.details import Inspection
from yolotune.domain.history import History
from yolotune.domain.plateau import Plateau, watched_loss
from yolotune.domain.trial import Trial
from yolotune.report.blocks import Block, Figure, Table, Text
from yolotune.report.charts import BLUE, GREY, axis, count_axis, dots, fate_dots, line, thinned
from yolotune.report.sections import method_parts as parts
from yolotune.report.sections.generations import by_generation, trajectories
from yolotune.report.sections.search import score_axis
from yolotune.report.sections.settings import span, varied
from yolotune.search.evolution import Evolution, negated_objective
from yolotune.search.recipes import method_in
from yolotune.search.samplers.genetic import Genetic

_MOST_DOTS = 600


def blocks(history: History, inspections: Mapping[str, Inspection]) -> list[Block]:
    stage = method_in(history).stage(Evolution)
    placed = by_generation([generation.trials for generation in stage.generations(history, {})], 1)
    if not placed:
        return [_genes(history, stage), Text("No individual has finished its training yet.", "absent")]
    first_seen = {trial.number: (round(x), trial) for x, trial in reversed(placed)}
    individuals = sorted(first_seen.values(), key=lambda pair: stage.loss_of(pair[1]))
    dimensions = {trial.number: _dimension(trial) for _, trial in individuals}
    return [
        _fitness(history, stage, placed),
        _genes(history, stage),
        *trajectories(history, {"individual": placed}, "Generation"),
        _individuals(history, individuals, dimensions),
        _roughness(history, dimensions),
        parts.loss_curves("Losses of the fittest", {f"trial {trial.number}": trial for _, trial in individuals[:3]}),
        *parts.default_against_tuned(history, inspections),
    ]


def _genes(history: History, stage: Evolution) -> Table:
    assert isinstance(stage.algorithm, Genetic)
    space = history.setup.space
    rows = [[name, span(space.dimensions[name]), bits] for name, bits in stage.algorithm.bits(space).items() if bits]
    caption = f"The population is {stage.algorithm.population}."
    return Table("The chromosome", caption, ["Gene", "Values", "Bits"], rows, "half")


def _fitness(history: History, stage: Evolution, placed: list[tuple[float, Trial]]) -> Figure:
    sign = -1 if stage.loss is negated_objective else 1
    x, losses = [x for x, _ in placed], [stage.loss_of(trial) for _, trial in placed]
    points = thinned(list(zip(x, losses, accumulate(losses, min), placed, strict=True)), _MOST_DOTS)
    x, names = [point[0] for point in points], [f"trial {trial.number}" for *_, (_, trial) in points]
    traces = [
        dots("individual", x, [sign * point[1] for point in points], GREY, names),
        line("fittest so far", x, [sign * point[2] for point in points], BLUE, shape="hv"),
    ]
    scale = score_axis(history) if sign < 0 else axis("Lowest validation loss")
    caption = "What fitness is made from. An individual that survives unchanged is drawn again, but trained only once."
    return Figure("The generations", caption, traces, {"xaxis": count_axis("Generation", round(x[-1])), "yaxis": scale})


def _losses(trial: Trial) -> list[float]:
    return [loss for loss in map(watched_loss, trial.curve) if loss is not None]


def _dimension(trial: Trial) -> float | None:
    return box_dimension(_losses(trial))


def _individuals(history: History, individuals: list[tuple[int, Trial]], dimensions: dict[int, float | None]) -> Table:
    genes, rows = varied(history), []
    for generation, trial in individuals:
        rate = Plateau.of(history.setup.arguments(trial.config)).lr_scale([*map(watched_loss, trial.curve[:-1])])
        scores = [parts.digits(min(_losses(trial), default=None), 4), parts.digits(trial.best)]
        training = [trial.epochs, rate, parts.digits(dimensions[trial.number], 2)]
        rows.append([trial.number, generation, *scores, *training, *map(trial.config.get, genes)])
    columns = ["Trial", "Generation", "Lowest loss", "Objective", "Epochs", "Rate cut to", "Fractal dimension", *genes]
    caption = (
        f"Fittest first; the winner is the best by the objective. Fewer than {history.setup.epochs} epochs mean that a "
        "plateau ended the training. The rate is a share of the scheduled one, in the last epoch."
    )
    return Table("The individuals", caption, columns, rows)


def _roughness(history: History, dimensions: dict[int, float | None]) -> Block:
    measured = thinned([(number, value) for number, value in dimensions.items() if value is not None], _MOST_DOTS)
    if not measured:
        return Text(f"A loss curve needs {FEWEST} epochs or more to have a fractal dimension.", "absent")
    traces = fate_dots(history, {number: (value, history.trials[number].best) for number, value in measured})
    caption = "The box-counting dimension of a loss curve: 1 is smooth, and 2 all noise. It plays no part in fitness."
    layout = {"xaxis": axis("Fractal dimension"), "yaxis": score_axis(history)}
    return Figure("Score against roughness", caption, traces, layout)
