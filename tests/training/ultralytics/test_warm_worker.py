"""What a worker pays for once, and what it must not pile up."""

import shutil
from dataclasses import replace
from functools import partial

import psutil
import pytest
import torch

from tests.training.ultralytics.jobs import train
from yolotune.data.synthetic import make_dataset


@pytest.mark.long
def test_memory_stays_flat_over_200_trials(case, tmp_path):
    job = replace(case(), data=make_dataset(tmp_path / "data", "detect", train=6, val=2, size=64))
    setup = job.resolve(epochs=2, train={"max_det": 20})
    worker, resident = job.open(setup), []
    for trial in range(200):
        config = {"lr0": 0.001 * (1 + trial % 7), "batch": (3, 4, 6)[trial // 5 % 3], "mosaic": trial % 4 / 3}
        assert (
            train(worker, setup.arguments(config), tmp_path / "trial", stops=[1, 2], seed=trial)[0][-1] == "completed"
        )
        shutil.rmtree(tmp_path / "trial")
        resident.append(psutil.Process().memory_info().rss / 1e6)
    print("Most MB resident, by 25 trials:", [round(max(resident[start : start + 25])) for start in range(0, 200, 25)])
    assert max(resident[150:]) < max(resident[:50]) + 20


@pytest.mark.long
def test_compilation_is_paid_once_and_a_compiled_trial_pauses(case, tmp_path, monkeypatch):
    graphs, compile_with = [], partial(torch.compile, backend=lambda graph, _: graphs.append(graph) or graph.forward)
    monkeypatch.setattr(torch, "compile", lambda model, **_: compile_with(model))
    setup = case().resolve(epochs=2, train={"batch": 6, "compile": True})
    worker = case().open(setup)
    _, whole = train(worker, setup.fixed, tmp_path / "whole", stops=[2])
    compiled = len(graphs)
    assert train(worker, setup.fixed, tmp_path / "paused", stops=[1, 2])[1] == whole
    train(worker, setup.fixed | {"lr0": 0.02, "box": 3.0}, tmp_path / "other", stops=[1], seed=3)
    assert len(graphs) == compiled > 0
