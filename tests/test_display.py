from tests.simulated import fold, opening
from yolotune.display import Display
from yolotune.domain.status import Status
from yolotune.report.progress import progress_of


def test_a_notebook_gets_lines_although_its_kernel_forces_colour(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-color")
    with Display() as display:
        for _ in range(3):
            display.show(Status())
    assert capsys.readouterr().err == "Starting\n"


def test_each_plan_is_shown_once_and_the_baseline_as_soon_as_it_is_known(capsys):
    with Display() as display:
        for budget in (8, 20, 20):
            history = fold(opening(budget=budget))
            progress = progress_of(history, []).model_copy(update={"baseline": 0.26})
            display.show(Status(placement=history.placement, progress=progress))
    shown = capsys.readouterr().err
    assert shown.count("within 8 full") == shown.count("within 20 full") == 1 and "Baseline 0.260" in shown
