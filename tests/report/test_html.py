import base64
import csv
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from plotly.graph_objects import Figure as PlotlyFigure

from benchmarks.report import made_up_job
from tests.browser import assert_fits_a_phone, downloaded, open_page
from tests.search.test_objectives import accuracy, job
from tests.simulated import SEARCHES, Curves, fold, opening, run
from yolotune.domain.details import ClassScores, Details, Inspection, Sample, Shape
from yolotune.domain.events import JobFailed
from yolotune.domain.measurements import Epoch
from yolotune.domain.space import Range, Space
from yolotune.report.blocks import Figure, Text
from yolotune.report.charts import plotly_spec
from yolotune.report.html import report_html, sections
from yolotune.report.sections.settings import edge
from yolotune.report.verdict import conclude

NAMES = ["=1+1", "<b>cell</b>", "</script><i>x"]


def inspections(classifier=False, **changes):
    curve = {} if classifier else {"ap": 0.4, "ap50": 0.6, "curve": [1.0, 0.8, 0.0]}
    shape = Shape(category=1, outline=[] if classifier else [(0.1, 0.1), (0.5, 0.1), (0.5, 0.5)], confidence=0.9)
    details = Details(
        names=NAMES,
        output="boxes",
        threshold=None if classifier else 0.3,
        classes=[
            ClassScores(category=n, objects=5, precision=0.5 if n else None, recall=0.5, **curve) for n in range(3)
        ],
        confusion=[(0, 1, 5), (1, 1, 5), (2, 2, 5)],
        by_size={} if classifier else {"all": 0.4, "large": None},
        latency_ms=3.0,
        device="the CPU",
        samples=[Sample(name=NAMES[1], jpeg="", width=4, height=3, labels=[shape], predictions=[shape])],
    )
    return dict.fromkeys(("baseline", "tuned"), Inspection(details=details.model_copy(update=changes)))


def blocks(history, found=None):
    parts = sections(history, conclude(history) if history.winner else None, found or {})
    return [block for section in parts for block in section.blocks]


def figures(history, found=None):
    return {block.title: block for block in blocks(history, found) if isinstance(block, Figure)}


def texts(history, found=None):
    return " ".join(block.text for block in blocks(history, found) if isinstance(block, Text))


@pytest.mark.parametrize("recipe", SEARCHES)
def test_every_recipe_has_a_report(recipe):
    history = run(recipe=recipe, budget=9, workers=2)
    assert conclude(history).summary in texts(history)
    assert "too few trials to tell" in texts(history)
    assert "when the job has finished" not in texts(history)


@pytest.mark.parametrize("classifier", [False, True])
def test_plotly_accepts_every_figure(classifier):
    titles = figures(run(recipe="asha", budget=30), inspections(classifier))
    assert all(PlotlyFigure(plotly_spec(figure)).data for figure in titles.values())
    assert titles["Importance"].layout["yaxis"]["ticktext"][0] == "lr0"
    assert ("Precision and recall, all classes" in titles) != classifier


def test_a_front_is_drawn_through_the_results_points():
    history = run(Curves(accuracy), **job(pareto="latency_ms", limits={"latency_ms": 3}))
    figure = figures(history)["Pareto front"]
    front = figure.traces[0]
    assert (front["x"], figure.traces[-1]["x"]) == ([1, 2, 3], [3, 3])
    assert front["y"] == pytest.approx([point.objective for point in conclude(history).front][::-1], abs=1e-4)


def test_a_job_has_a_report_at_every_moment():
    seen = []
    run(
        Curves(diverges=lambda trial, epoch: trial.number == 2), recipe="asha", budget=6, workers=2, observe=seen.append
    )
    history = fold(opening(2, recipe="asha", budget=6))
    for event in seen:
        history.apply(event)
        assert "has not finished" in (report := report_html(history, None, {}))
        if leader := history.leader():  # or a short run would seem to have lost to the baseline's full one
            assert f"{leader.best:.3f} by epoch {leader.epochs}" in report
    history.apply(JobFailed(cause="No disk."))
    assert "The job failed. No disk." in report_html(history, None, {})


def test_a_model_that_could_not_be_examined_is_reported():
    found = inspections() | {"tuned": Inspection(error="No memory.")}
    assert "The tuned model could not be examined. No memory." in texts(run(recipe="random", budget=4), found)


def test_an_edge_is_judged_on_the_scale_of_its_range():
    rates = Range(low=1e-4, high=1e-1, log=True)
    assert [edge(rates, rate) for rate in (1.1e-4, 1e-3, 0.09)] == ["low", None, "high"]
    assert edge(Range(low=0, high=3, integer=True), 3) == "high"


@pytest.mark.parametrize("trials", [5000, 10_000])
def test_the_report_stays_under_8_mb_with_the_heaviest_pictures(trials):
    history = fold([event for _, batch in made_up_job(trials) for event in batch])
    random = np.random.default_rng(0)
    noise = cv2.imencode(".jpg", random.integers(256, size=(420, 420, 3), dtype="u1"), [cv2.IMWRITE_JPEG_QUALITY, 80])
    crowd = [Shape(category=1, outline=random.random((40, 2)).round(4).tolist(), confidence=0.9)] * 60
    jpeg = base64.b64encode(noise[1].tobytes()).decode()
    samples = [Sample(name="crowd", jpeg=jpeg, width=420, height=420, labels=crowd, predictions=crowd)] * 4
    report = report_html(history, conclude(history), inspections(samples=samples))
    assert len(report.encode()) < 8_000_000
    assert report.count(jpeg) == 4
    assert ("1 to 30 of 5006" if trials == 5000 else "of 10,006 rows") in report


def test_a_setting_that_did_not_apply_to_the_winner_shows_no_range():
    history = run(Curves(lambda config: float(config["optimizer"] == "AdamW")), baseline={"momentum": 1}, budget=12)
    (table,) = [block for block in blocks(history) if getattr(block, "title", "") == "Baseline and tuned settings"]
    assert {row[0]: row[3] for row in table.rows}["momentum"] is None


def test_tied_scores_are_called_a_tie():
    history = run(Curves(lambda _: 0.0), recipe="random", budget=30, epochs=3)
    assert "score 0.000 by epoch 3, so they cannot tell" in texts(history)
    assert "Parallel coordinates" not in figures(history)


def test_a_weak_agreement_is_poor_however_sure():
    class Fickle(Curves):
        def epoch(self, trial, number):
            early, late = np.random.default_rng(trial.number).random(2)
            return Epoch(epoch=number, objective=0.3 * early if number == 1 else 0.3 * early + late)

    assert "Short runs ranked poorly" in texts(run(Fickle(), recipe="random", budget=200, epochs=2))


def test_a_curve_of_one_epoch_is_visible():
    curves = figures(run(recipe="random", budget=4, epochs=1))["Learning curves"]
    assert all("markers" in trace["mode"] for trace in curves.traces)


def test_confusion_shows_a_predicted_class_that_the_split_lacks():
    found = inspections(classes=inspections()["tuned"].details.classes[:1], confusion=[(0, 2, 5)])
    confusion = figures(run(recipe="random", budget=4), found)["Confusion, tuned"]
    assert confusion.traces[0]["text"][0] == ["", "5", ""]


def test_the_file_works_offline_and_names_stay_text(tmp_path):
    space = Space(dimensions={"lr0": {"low": 1e-4, "high": 0.1, "log": True}, "note": NAMES})
    history = run(
        Curves(diverges=lambda trial, _: trial.number == 4), recipe="asha", budget=25, space=space, name=NAMES[2]
    )
    path = tmp_path / "report.html"
    path.write_text(report_html(history, conclude(history), inspections()), encoding="utf-8")
    with open_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path.as_uri())
        assert_fits_a_phone(page)
        assert asked == [path.as_uri()]
        expect(page.locator("h1")).to_have_text(NAMES[2])
        expect(page.locator("main b, main i")).to_have_count(0)

        drawing = ElementTree.fromstring(downloaded(page, page.get_by_label("Save AP by class as SVG")))
        assert set(NAMES) <= set(drawing.itertext())
        classes = csv.DictReader(downloaded(page, page.get_by_label("Save Scores by class as CSV")).splitlines())
        assert [row["Class"] for row in classes] == ["'=1+1", *NAMES[1:]]

        trials = page.locator("[data-name=all-trials]")
        trials.get_by_role("button", name="trial", exact=True).press("Enter")
        trials.get_by_role("button", name="Next").press("Enter")
        expect(trials.locator("td").first).to_have_text("31")
        rows = csv.DictReader(downloaded(page, trials.get_by_label("Save All trials as CSV")).splitlines())
        assert [int(row["trial"]) for row in rows] == list(history.trials)
        expect(page.locator("[data-name=failures] tbody")).to_contain_text("stopped being finite")
