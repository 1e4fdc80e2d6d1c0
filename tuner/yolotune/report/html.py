"""`report.html`: one file that opens offline. The service's pages use the same sections, templates and assets."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from html import escape
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from yolotune.domain.details import Inspection
from yolotune.domain.history import History
from yolotune.domain.result import Result
from yolotune.report.blocks import Block, Section, Table
from yolotune.report.charts import plotly_spec, shown
from yolotune.report.sections import effects, method, models, outcome, ranking, recipe, record, search, settings

_MOST_BYTES = 7_950_000
"""Of the sections and Plotly. Our own assets take less than the rest of 8 MB."""
_FEWEST_ROWS = 30
_MARK = f"<!-- yolotune {version('yolotune')} -->"


def _rows(rows: Iterable[Iterable[object]]) -> str:
    """A template's loop takes several times as long."""
    return "".join("<tr>" + "".join(["<td>" + escape(shown(cell), quote=False) for cell in row]) for row in rows)


TEMPLATES = Environment(
    loader=PackageLoader("yolotune.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
TEMPLATES.filters |= {
    "shown": shown,
    "escaped_rows": _rows,
    "plotly_spec": plotly_spec,
    "slug": lambda title: re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-"),
}


def sections(history: History, result: Result | None, inspections: Mapping[str, Inspection]) -> list[Section]:
    return [
        outcome.outcome(history, result),
        settings.winning_settings(history, result),
        models.models(history, result, inspections),
        *method.method(history, inspections),
        search.search(history),
        effects.effects(history, result),
        ranking.ranking(history),
        recipe.recipe(history),
        record.trials(history),
        record.provenance(history),
    ]


def report_body(history: History, result: Result | None, inspections: Mapping[str, Inspection]) -> str:
    """The longest tables give way, until the file is small enough."""
    parts, room = sections(history, result, inspections), _MOST_BYTES - len(asset("plotly.js").encode())
    most = max((len(block.rows) for part in parts for block in part.blocks if isinstance(block, Table)), default=0)
    while True:
        cut = [Section(part.title, [_shortened(block, most) for block in part.blocks]) for part in parts]
        body = TEMPLATES.get_template("sections.html").render(sections=cut)
        if (size := len(body.encode())) <= room or most <= _FEWEST_ROWS:
            return body
        most = max(_FEWEST_ROWS, int(0.9 * most * room / size))


def _shortened(block: Block, most: int) -> Block:
    if not isinstance(block, Table) or len(block.rows) <= most:
        return block
    caption = f"{block.caption} There is room for only the first {most:,} of {len(block.rows):,} rows."
    return replace(block, rows=block.rows[:most], caption=caption)


def body_in(report: bytes) -> bytes | None:
    """None if another version wrote it, whose markup may not suit today's scripts."""
    pieces = report.split(_MARK.encode())
    return pieces[1] if len(pieces) == 3 else None


def report_html(history: History, result: Result | None, inspections: Mapping[str, Inspection]) -> str:
    style, scripts = asset("report.css"), [asset("plotly.js"), asset("report.js")]
    return TEMPLATES.get_template("report.html").render(
        history=history,
        body=_MARK + report_body(history, result, inspections) + _MARK,
        style=style,
        scripts=scripts,
        policy=security_policy(" ".join(map(_hash, scripts)), _hash(style)),
    )


@cache
def asset(name: str) -> str:
    if name != "plotly.js":
        return files(__package__).joinpath(f"static/{name}").read_text(encoding="utf-8")
    return files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")


def security_policy(scripts: str, styles: str) -> str:
    """Plotly adds an empty style element and one for its maps, and styles the parts of its texts by attribute."""
    plotly = " ".join(map(_hash, ["", *re.findall(r"textContent=`(\.maplibregl-[^`]*)`", asset("plotly.js"))]))
    return (
        f"default-src 'none'; script-src {scripts}; style-src {styles} {plotly}; style-src-attr 'unsafe-inline'; "
        "img-src data:; base-uri 'none'"
    )


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
