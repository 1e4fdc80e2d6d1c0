import pytest
from playwright.sync_api import expect
from plotly.graph_objects import Figure as PlotlyFigure

from tests.browser import assert_fits_a_phone, open_page
from tests.methods import Papers, method, settings_for
from tests.report.test_html import inspections
from tests.simulated import METHODS, fold, opening
from yolotune.domain.events import SegmentFinished
from yolotune.report.blocks import Figure, Table
from yolotune.report.charts import plotly_spec
from yolotune.report.html import report_body, report_html
from yolotune.report.sections.method import method as section
from yolotune.report.verdict import conclude

TIMES = "\N{MULTIPLICATION SIGN}"
SHOWN = {
    "optimizer-random": ["The optimizers", "Losses by optimizer", "The random search", "Change in each setting"],
    "compare-models": ["In full", "Score by model", "Losses by model", "Models compared", "Confusion, timm:vgg19"],
    "de-mfo-bo": ["The evolution", "lr0 by generation", "Time by stage", "Metrics and settings", "batch by call"],
    "genetic": ["The chromosome", "The generations", "The individuals", "Score against roughness"],
    "factorial": ["Analysis of variance", "Aliases", "Main effect of neck", f"imgsz {TIMES} neck", "Rank checks"],
}


def finished(recipe, world=None, **settings):
    history = method(recipe, world, **settings)
    for trial in history.tried:
        if trial.examine:
            trial.confusion = {"train": [(0, 0, 8)], "val": [(0, 0, 3), (0, 1, 1)]}
    return history


def titled(history):
    (own,) = section(history, inspections())
    return {block.title: block for block in own.blocks if isinstance(block, Figure | Table)}


@pytest.mark.parametrize("recipe", METHODS)
def test_a_method_has_its_papers_tables_and_figures(recipe):
    blocks = titled(finished(recipe))
    assert set(SHOWN[recipe]) <= blocks.keys()
    for block in blocks.values():
        if isinstance(block, Figure):
            assert PlotlyFigure(plotly_spec(block)).data
        else:
            assert block.rows and {len(row) for row in block.rows} == {len(block.columns)}


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(
    ("recipe", "more"),
    [*((recipe, {}) for recipe in METHODS), ("factorial", {"options": {"early": True}, "further_data": {"b": "b"}})],
)
def test_a_method_has_a_report_at_every_moment(recipe, more, ties):
    world = Papers(diverges=lambda trial, epoch: trial.number % 4 == 2 and epoch == 1 + trial.number % 3)
    world = Papers(final=lambda _: 0.0, noise=0) if ties else world
    seen, settings = [], {"budget": 12, "epochs": 10} | more
    method(recipe, world, 2, seen.append, **settings)
    history = fold(opening(2, **settings_for(recipe, **settings)))
    for event in [None, *seen]:
        history.apply(event)
        if event is None or isinstance(event, SegmentFinished):
            assert section(history, {})[0].blocks
    assert "NaN" not in report_body(history, conclude(history), {})


def test_the_anova_finds_the_interaction_that_is_there():
    rows = {row[0]: row for row in titled(finished("factorial", budget=40))["Analysis of variance"].rows}
    large = {name for name, row in rows.items() if float(row[3].rstrip("%")) > 1}
    assert large == {"imgsz", "neck", "activation", f"box_loss {TIMES} neck"}


def test_the_classifiers_table_has_both_splits():
    table = titled(finished("compare-models"))["In full"]
    train, val = (dict(zip(table.columns, row, strict=True)) for row in table.rows[:2])
    assert (train["Model"], train["Accuracy"], val["Accuracy"], val["F1"]) == ("timm:vgg19", "1.000", "0.750", "0.857")


@pytest.mark.long
def test_every_methods_report_is_drawn_in_a_browser(tmp_path):
    with open_page() as page:
        for recipe in METHODS:
            history, path = finished(recipe), tmp_path / f"{recipe}.html"
            path.write_text(report_html(history, conclude(history), inspections()), encoding="utf-8")
            page.goto(path.as_uri())
            assert_fits_a_phone(page)
            expect(page.get_by_role("heading", name=SHOWN[recipe][0], exact=True)).to_be_visible()
