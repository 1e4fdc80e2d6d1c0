"""However a job is damaged, it is refused with InputError, or else can be stored, read again and planned."""

import json
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
import yaml

from tests.fuzzing import damaged_text, damaged_value, rounds
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.request import job_from_keywords, job_from_words
from yolotune.search.recipes import RECIPES, check_recipe
from yolotune.search.scheduler import make_plan

JOB = {
    "data": "cells",
    "model": "yolo11n.pt",
    "epochs": 30,
    "imgsz": 320,
    "budget": 20,
    "options": {"eta": 3, "first_rung": 2, "searcher": "tpe", "refine": 0.2},
    "objective": {"mAP50": 0.7, "recall": 0.3},
    "space": {
        "optimizer": {"choices": ["SGD", "AdamW"], "prior": "SGD"},
        "lr0": {"low": 0.0001, "high": 0.1, "log": True, "prior": 0.01},
        "momentum": {"low": 0.7, "high": 0.98, "when": {"optimizer": "SGD"}},
        "imgsz": [256, 320],
        "model": ["yolo11n.pt", "yolo11s.pt"],
    },
    "train": {"batch": 8, "classes": [0, 1], "freeze": [1], "scale": [0.5, 1], "device": "cpu"},
    "warm_start": [{"lr0": 0.003, "imgsz": 256, "model": "yolo11n.pt"}],
    "limits": {"latency_ms": 12},
    "pareto": "size_mb",
    "resources": {"gpus": 0.5, "cpus": 2, "max_parallel": 2},
    "confirm_seeds": 2,
    "group_by": r"patient\d+",
    "seed": 1,
    "name": "cells",
}
RESULTS = {
    "results.csv": "fitness,lr0,mosaic,optimizer\n0.3,0.01,0.5,SGD\n0.4,0.02,1,AdamW\n",
    "results.ndjson": '{"fitness": 0.3, "hyperparameters": {"lr0": 0.01, "mosaic": 0.5}}\n',
    "results.yaml": "# Best fitness=0.3\nlr0: 0.01\nmosaic: 0.5\n",
}


def keywords(random):
    return job_from_keywords(JOB | (changed if isinstance(changed := damaged_value(JOB, random), dict) else {}))


def any_recipe(random):
    recipe = random.choice(sorted(RECIPES))
    fields = RECIPES[recipe].options.model_fields
    options = {name: damaged_value(field.default, random) for name, field in fields.items() if random.random() < 0.3}
    return job_from_keywords({"data": "cells", "recipe": recipe, "options": options, "epochs": random.choice([1, 50])})


def words(random):
    name = random.choice(sorted(JOB))
    word = damaged_text(f"{name}={json.dumps(JOB[name])}", random)
    return job_from_words(random.choice([[word], ["data=cells", word], ["data=cells", word]]))


def file(random):
    part = {name: JOB[name] for name in ["data", *random.sample(sorted(JOB), 3)]}
    Path("job.yaml").write_text(damaged_text(yaml.safe_dump(part, default_flow_style=None), random))
    return job_from_words(["job.yaml"])


def warm_start(random):
    name = random.choice(sorted(RESULTS))
    Path(name).write_text(damaged_text(RESULTS[name], random))
    return job_from_words(["data=cells", f"warm_start={name}"])


def test_the_job_that_is_damaged_is_sound():
    check_recipe(job_from_keywords(JOB))


@rounds(120, 2500)
@pytest.mark.parametrize("read", [keywords, any_recipe, words, file, warm_start])
def test_damage_is_refused_or_harmless(read, seeds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    faults, accepted = [], 0
    for seed in seeds:
        try:
            with suppress(InputError):
                job = read(Random(seed))
                check_recipe(job)
                assert Job.model_validate_json(job.model_dump_json()) == job
                assert job.wall_seconds or make_plan(job, True, job.budget).model_dump_json()
                accepted += 1
        except Exception as error:
            faults.append((seed, error))
    if faults:
        raise ExceptionGroup(f"seeds {[seed for seed, _ in faults]}", [error for _, error in faults])
    assert 0 < accepted < len(seeds)
