import json

import pytest
from PIL import Image
from typer.testing import CliRunner

from yolotune.cli.main import app
from yolotune.data.synthetic import make_dataset


@pytest.fixture
def data(tmp_path):
    return make_dataset(tmp_path / "data", "detect", train=6, val=3)


@pytest.fixture
def run(data, tmp_path):
    return lambda *options: CliRunner().invoke(
        app, ["check", str(data), *options], env={"YOLOTUNE_CACHE": str(tmp_path / "cache")}
    )


def test_json_is_alone_on_standard_output(run):
    result = run("--json")
    check = json.loads(result.stdout)
    assert (result.exit_code, check["format"], check["task"]) == (0, "yolo", "detect")
    assert (check["classes"], check["splits"]["train"]["images"]) == (["disc", "square", "triangle"], 6)
    assert check["problems"][0].keys() >= {"severity", "file", "line", "message"}
    assert "Reading labels" in result.stderr


def test_an_error_exits_2_and_is_still_shown(run):
    result = run("--task", "segment")
    assert result.exit_code == 2
    assert "labels/train/train_000000.txt, line 1: this label is a plain box" in result.stdout


def test_the_summary_shows_names_as_text_and_points_to_the_sheet(run, data):
    data.write_text(data.read_text().replace("disc", '"[/red]disc\\e[2J"'))
    result = run()
    assert result.exit_code == 0
    assert "[/red]disc?[2J" in result.stdout
    assert Image.open(result.stdout.partition("Contact sheet: ")[2].splitlines()[0]).format == "JPEG"
