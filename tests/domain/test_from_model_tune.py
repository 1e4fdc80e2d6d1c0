import re
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from ray import tune

from yolotune.domain.errors import InputError
from yolotune.domain.request import job_from_keywords, job_from_words
from yolotune.search.recipes import check_recipe


def space_of(space):
    return job_from_keywords({"data": "a", "space": space}).space


def stock_default_space(file, name):
    source = Path(find_spec("ultralytics").origin).parent / file
    return eval(re.search(rf"{name} = .*?(\{{.*?\n +\}})", source.read_text(), re.DOTALL)[1], {"tune": tune})


def test_both_of_its_default_spaces_can_be_pasted_and_mean_the_same():
    plain = space_of(stock_default_space("engine/tuner.py", "self.space"))
    assert len(plain) > 20 and plain == space_of(stock_default_space("utils/tuner.py", "default_space"))
    assert (plain["momentum"].low, plain["momentum"].high, plain["close_mosaic"].high) == (0.7, 0.98, 10)


def test_rays_other_domains_keep_their_meaning():
    given = {
        "lr0": tune.loguniform(1e-4, 0.1),
        "batch": tune.choice([8, 16]),
        "cos_lr": tune.grid_search([True, False]),
    }
    ours = {"lr0": {"low": 1e-4, "high": 0.1, "log": True}, "batch": {"choices": [8, 16]}, "cos_lr": [True, False]}
    assert space_of(given) == space_of(ours)


@pytest.mark.parametrize("domain", [tune.quniform(0.1, 0.9, 0.1), tune.randn(0.5, 0.1), tune.sample_from(lambda _: 1)])
def test_a_domain_that_we_lack_is_not_taken_for_another(domain):
    with pytest.raises(InputError, match=r"space.mosaic: .* Write \[low, high\]"):
        space_of({"mosaic": domain})


@pytest.mark.parametrize("word", ["space.momentum=(0.7, 0.98, 0.3)", "space={'momentum': (0.7, 0.98)}"])
def test_tuples_can_be_typed(word, tmp_path):
    (tmp_path / "job.yaml").write_text("data: a\nspace:\n  momentum: (0.7, 0.98, 0.3)")
    assert job_from_words(["data=a", word]) == job_from_words([str(tmp_path / "job.yaml")])
    assert job_from_words(["data=a", word]).space == space_of({"momentum": [0.7, 0.98]})


@pytest.mark.parametrize("given", [(0.0, 0.5, 1.0), [0.5, 1.0, 0.0]])
def test_three_numbers_that_could_be_choices_are_asked_about(given):
    with pytest.raises(InputError, match=r"gain, or three choices\. Write \[0\.\d, \d\.\d\], or \{choices: "):
        space_of({"mosaic": given})


def test_ray_and_its_gpus_need_no_change():
    job = job_from_keywords({"data": "a", "use_ray": True, "gpu_per_trial": 1, "plots": False, "save": False})
    assert job.resources.gpus == 1 and set(job.train) == {"plots", "save"}


def test_one_error_gives_every_fix_and_the_fixes_work():
    given = {"iterations": 300, "grace_period": 7, "search_alg": "optuna", "mongodb_uri": "mongodb://me:private@db"}
    with pytest.raises(InputError) as refused:
        job_from_keywords(given | {"data": "a", "val": False, "model": SimpleNamespace(model_name="best.pt")})
    message = str(refused.value)
    assert [line.partition(":")[0] for line in message.splitlines()] == [*given, "model", "train.val"]
    assert "private" not in message and "model='best.pt'" in message
    fixes = ["budget=300", "options.first_rung=7", "options.searcher=tpe"]
    assert all(fix in message for fix in fixes)
    check_recipe(job_from_words(["data=a", *fixes]))
