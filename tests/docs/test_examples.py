"""Every example goes through the real parsers and checks. `test_examples_run.py` lets them train."""

import re
import shutil
from pathlib import Path
from unittest.mock import create_autospec

import pytest
import yaml
from typer.main import get_command
from typer.testing import CliRunner

import yolotune
from tests.docs.pages import PAGES, ROOT, code_spans, commands, examples, shell_examples
from yolotune.cli.main import app
from yolotune.client import Client
from yolotune.domain.families import FAMILIES
from yolotune.domain.job import Job
from yolotune.domain.request import job_from_keywords, job_from_words
from yolotune.domain.result import Result
from yolotune.search.recipes import RECIPES, check_recipe


def command_in(words):
    """The command that the words name, and the words that are left for it."""
    command, rest = get_command(app), words[1:]
    while rest and hasattr(command, "commands") and rest != ["--help"]:
        assert rest[0] in command.commands, f"there is no command {rest[0]}"
        command, rest = command.commands[rest[0]], rest[1:]
    return command, rest


def as_if_run(job, out, *_):
    check_recipe(job)
    shutil.copytree("finished", out, dirs_exist_ok=True)
    return Result.model_validate_json(Path(out, "result.json").read_bytes())


@pytest.mark.parametrize("example", shell_examples(), ids=str)
def test_a_command_is_understood_and_its_job_can_be_planned(example, desk):
    shutil.copy("finished/best_hyperparameters.yaml", ".")
    for words in commands(example.text):
        command, rest = command_in(words)
        given = command.make_context(command.name, rest).params
        if command.name in ("run", "submit"):
            as_if_run(job_from_words(given["words"]), given.get("out") or "out")
        elif command.name == "train":
            job_from_words(given["words"])
        elif command.name == "check":
            assert CliRunner().invoke(app, words[1:]).exit_code == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_options_that_its_prose_names_exist(page):
    for span in code_spans(page):
        if span.startswith("yolotune "):
            command, _ = command_in(span.split())
            options = {name for each in command.params for name in each.opts + each.secondary_opts}
            assert set(re.findall(r"--[a-z-]+", span)) <= options | {"--help"}, span


def job_examples():
    found = [(example, yaml.safe_load(example.text)) for example in examples("yaml")]
    return [
        example for example, parsed in found if isinstance(parsed, dict) and parsed.keys() & Job.model_fields.keys()
    ]


@pytest.mark.parametrize("example", job_examples(), ids=str)
def test_a_job_in_yaml_can_be_planned(example, desk):
    Path("job.yaml").write_text(example.text)
    check_recipe(job_from_words(["job.yaml", "data=cells/data.yaml"]))


@pytest.mark.parametrize("file", sorted(ROOT.glob("examples/*.yaml")), ids=lambda file: file.name)
def test_an_example_job_can_be_planned(file):
    check_recipe(job_from_words([str(file), "data=cells/data.yaml"]))


@pytest.mark.parametrize("example", examples("python"), ids=str)
def test_python_runs_as_far_as_training(example, desk, monkeypatch):
    code = compile(example.text, str(example), "exec")
    if "yolotune" not in example.text:  # another library's, which may download or train
        return

    def submit(**settings):
        check_recipe(job_from_keywords(settings))
        return type("Submitted", (), {"id": "ID"})

    client = create_autospec(Client)
    client.return_value.submit.side_effect = submit
    client.return_value.wait.return_value = Result.model_validate_json(Path("finished/result.json").read_bytes())
    monkeypatch.setattr(yolotune, "Client", client)
    monkeypatch.setattr("yolotune.api.run_job", as_if_run)
    exec(code, {"__name__": "example", "yolotune": yolotune, "url": "", "token": "", "job_id": "ID"})


def test_the_examples_were_found():
    assert len(shell_examples()) > 8 and len(job_examples()) > 1 and len(examples("python")) > 4


def test_the_help_names_every_setting_recipe_and_family():
    words = re.findall(r"[\w:-]+", CliRunner().invoke(app, ["run", "--help"]).output)
    assert {*Job.model_fields, *RECIPES, *(family.example for family in FAMILIES.values())} - {"webhook"} <= set(words)
