"""The winning settings beside the baseline's."""

from pydantic import JsonValue

from yolotune.domain.history import History
from yolotune.domain.result import Result
from yolotune.domain.space import Choice, Range
from yolotune.report.blocks import Block, Section, Table, Text
from yolotune.report.charts import shown

_EDGE = 0.03
"""Of the range, on its own scale."""


def winning_settings(history: History, result: Result | None) -> Section:
    setup, best = history.setup, history.winner or history.leader()
    if best is None:
        return Section("Settings", [Text("No trial has a score yet.", "absent")])
    baseline, tuned = (setup.defaults | setup.arguments(config) for config in (setup.baseline, best.config))
    searched = {name: dimension for name, dimension in setup.space.dimensions.items() if name in best.config}
    edges = {name: side for name, value in best.config.items() if (side := edge(searched.get(name), value))}
    rows: list[list[object]] = [
        [name, baseline.get(name, "default"), tuned.get(name, "default"), span(searched.get(name)), edges.get(name)]
        for name in dict.fromkeys([*best.config, *setup.baseline])
    ]
    if variant := setup.variant_of(setup.baseline):
        rows += [[name, value, best.measures.get(name), None, None] for name, value in variant.measures.items()]
    blocks: list[Block] = []
    if result:
        which = "these settings" if result.exported == "tuned" else "the baseline, which was kept"
        blocks += [Text(f"To repeat {which}, run this in the job's folder:")]
        blocks += [Text(result.usage.train, "code"), Text("To use the trained model:"), Text(result.usage.use, "code")]
        if result.usage.files:
            blocks.append(Text(f"These need {', '.join(result.usage.files)}, which are in that folder too."))
    caption = f"The {'winner' if history.winner else 'best so far'} is trial {best.number}."
    if edges:
        caption += " Past an edge there may be a better value, unless the setting can go no further."
    else:
        caption += " No setting is at the edge of its range."
    columns = ["Setting", "Baseline", "Tuned", "Searched", "At the edge"]
    return Section("Settings", [*blocks, Table("Baseline and tuned settings", caption, columns, rows)])


def varied(history: History) -> list[str]:
    """The settings that the search could change."""
    dimensions = history.setup.space.dimensions.items()
    return [name for name, dimension in dimensions if isinstance(dimension, Range) or len(dimension.choices) > 1]


def edge(dimension: Range | Choice | None, value: JsonValue) -> str | None:
    if not isinstance(dimension, Range) or not dimension.contains(value):
        return None
    unit = dimension.to_unit(value)
    if value == dimension.low or unit < _EDGE:
        return "low"
    return "high" if value == dimension.high or unit > 1 - _EDGE else None


def span(dimension: Range | Choice | None) -> str | None:
    if isinstance(dimension, Range):
        return f"{dimension.low:g} to {dimension.high:g}{', log scale' if dimension.log else ''}"
    return ", ".join(map(shown, dimension.choices)) if dimension else None
