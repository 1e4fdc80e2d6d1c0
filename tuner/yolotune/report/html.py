"""`report.html`: one file that opens offline. The service's pages use the same sections, templates and assets."""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from yolotune.domain.details import Inspection
from yolotune.domain.history import History
from yolotune.domain.result import Result
from yolotune.report.blocks import Section
from yolotune.report.charts import plotly_spec, shown
from yolotune.report.sections import effects, models, outcome, ranking, recipe, record, search, settings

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
    "plotly_spec": plotly_spec,
    "slug": lambda title: re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-"),
}


def sections(history: History, result: Result | None, inspections: Mapping[str, Inspection]) -> list[Section]:
    return [
        outcome.outcome(history, result),
        settings.winning_settings(history, result),
        models.models(history, inspections),
        search.search(history),
        effects.effects(history, result),
        ranking.ranking(history),
        recipe.recipe(history),
        record.trials(history),
        record.provenance(history),
    ]


def report_html(history: History, result: Result | None, inspections: Mapping[str, Inspection]) -> str:
    style, scripts = asset("report.css"), [asset("plotly.js"), asset("report.js")]
    return TEMPLATES.get_template("report.html").render(
        history=history,
        sections=sections(history, result, inspections),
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
