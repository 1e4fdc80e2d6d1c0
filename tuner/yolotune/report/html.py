"""`report.html`: one file that opens offline."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from yolotune.domain.history import History
from yolotune.domain.result import Result
from yolotune.report.trials import trial_rows


def _shown(value: object) -> object:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else value


_TEMPLATES = Environment(
    loader=PackageLoader("yolotune.report"), autoescape=True, undefined=StrictUndefined, finalize=_shown
)


def report_html(history: History, result: Result | None) -> str:
    return _TEMPLATES.get_template("report.html").render(
        history=history, result=result, rows=trial_rows(history), best=history.winner or history.leader()
    )
