from yolotune.display import Display
from yolotune.domain.status import Status


def test_a_notebook_gets_lines_although_its_kernel_forces_colour(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-color")
    with Display() as display:
        for _ in range(3):
            display.show(Status())
    assert capsys.readouterr().err == "Starting\n"
