import csv

from tests.simulated import Curves, fold, opening, run
from yolotune.domain.space import Space
from yolotune.report.files import REPORT, TRIALS, report_files
from yolotune.report.trials import trial_rows, trials_frame


def test_users_text_stays_text():
    space = Space(dimensions={"lr0": [0.001, 0.1], "note": ["=SUM(A1)", "<script>"]})
    files = report_files(run(recipe="random", space=space, name="<b>cells</b>"), finished=True)
    assert b"&lt;b&gt;cells" in files[REPORT] and b"<b>cells" not in files[REPORT]
    assert {row["note"] for row in csv.DictReader(files[TRIALS].decode().splitlines())} == {"", "'=SUM(A1)", "<script>"}


def test_a_failed_trial_has_no_score():
    history = run(Curves(diverges=lambda trial, epoch: trial.number == 3 and epoch == 5), recipe="random")
    row = list(csv.DictReader(report_files(history)[TRIALS].decode().splitlines()))[2]
    assert (row["trial"], row["state"], row["epochs_trained"], row["objective"]) == ("3", "diverged", "4", "")


def test_a_job_with_no_trials_yet_has_a_report():
    assert b"has not finished" in report_files(fold(opening()))[REPORT]


def test_trials_as_a_dataframe():
    history = run(recipe="random", budget=6)
    frame = trials_frame(trial_rows(history))
    assert frame["objective"].to_dict() == {number: trial.best for number, trial in history.trials.items()}
    assert frame["lr0"].dtype == float
    assert trials_frame([]).empty
