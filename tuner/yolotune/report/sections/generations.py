"""How a population's settings moved, for both evolutionary methods."""

from yolotune.domain.history import History
from yolotune.domain.space import Choice
from yolotune.domain.trial import Trial
from yolotune.report.blocks import Figure
from yolotune.report.charts import axis, count_axis, dots, named_axis, thinned
from yolotune.report.sections.effects import whole_range
from yolotune.report.sections.method_parts import COLOURS
from yolotune.report.sections.settings import varied

Lines = dict[str, list[tuple[float, Trial]]]
"""For each population, its trials and where they lie across a figure."""

_MOST_DOTS = 400
_MOST_SETTINGS = 9


def by_generation(generations: list[list[Trial]], first: int, shift: float = 0.0) -> list[tuple[float, Trial]]:
    """Those that finished, spread a little so that they do not hide one another."""
    return [
        (number + shift + 0.25 * ((place + 0.5) / len(trials) - 0.5), trial)
        for number, trials in enumerate(generations, first)
        for place, trial in enumerate(trials)
        if trial.has_finished
    ]


def trajectories(history: History, lines: Lines, across: str, apart_from: str = "") -> list[Figure]:
    figures = []
    span = round(max((x for placed in lines.values() for x, _ in placed), default=0))
    for name in [name for name in varied(history) if name != apart_from][:_MOST_SETTINGS]:
        dimension, traces = history.setup.space.dimensions[name], []
        for (label, placed), colour in zip(lines.items(), COLOURS, strict=False):
            drawn = thinned(
                [(x, t) for x, t in placed if name in t.config and dimension.contains(t.config[name])], _MOST_DOTS
            )
            values = [trial.config[name] for _, trial in drawn]
            heights = [dimension.choices.index(v) for v in values] if isinstance(dimension, Choice) else values
            traces.append(
                dots(label, [x for x, _ in drawn], heights, colour, (f"trial {t.number}" for _, t in drawn), size=6)
            )
        if isinstance(dimension, Choice):
            scale = named_axis(dimension.choices, range=[-0.5, len(dimension.choices) - 0.5])
        else:
            scale = whole_range(dimension)
        layout = {"xaxis": count_axis(across, span), "yaxis": axis(name) | scale, "showlegend": len(lines) > 1}
        figures.append(Figure(f"{name} by {across.lower()}", "", traces, layout, 240, "third"))
    return figures
