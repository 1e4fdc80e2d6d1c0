"""Each tracker is read back with its own client, after a job that was stopped half way and continued."""

import pytest
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data

from tests.simulated import opening, run
from yolotune.settings import Settings
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob
from yolotune.tracking.follow import tracking

JOB = {"recipe": "asha", "budget": 5, "epochs": 12, "name": "../cells"}


def tracked(folder, **settings):
    events, stored = opening(**JOB), StoredJob(FolderStore(folder / "store"), "j1")
    history, journal = run(observe=events.append, **JOB), stored.journal()
    for part in (events[: len(events) // 2], events[len(events) // 2 :]):
        with tracking(stored, Settings(**settings)):
            journal.append(part, 0.0)
    return history


def curve(trial):
    return [(epoch.epoch, pytest.approx(epoch.objective)) for epoch in trial.curve]


def test_tensorboard_reads_each_epoch_once(tmp_path):
    history = tracked(tmp_path, tensorboard=tmp_path / "board")
    board = EventMultiplexer().AddRunsFromDirectory(str(tmp_path / "board")).Reload()
    assert len(board.Runs()) == len(history.trials)
    for trial in history.trials.values():
        name = f"cells-j1/{trial.number:04}-{trial.stage}"
        assert [(event.step, event.value) for event in board.Scalars(name, "objective")] == curve(trial)
        start = board.GetAccumulator(name).PluginTagToContent("hparams")[SESSION_START_INFO_TAG]
        assert parse_session_start_info_plugin_data(start).hparams["lr0"].number_value == trial.config["lr0"]


def test_mlflow_reads_each_epoch_once(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    uri = (tmp_path / "mlruns").as_uri()
    history = tracked(tmp_path, mlflow=uri)
    from mlflow import MlflowClient  # only now that the product has switched its telemetry off

    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("cells-j1").experiment_id])
    assert sorted(int(found.data.tags["trial"]) for found in runs) == list(history.trials)
    for found in runs:
        trial = history.trials[int(found.data.tags["trial"])]
        logged = client.get_metric_history(found.info.run_id, "objective")
        assert sorted((metric.step, metric.value) for metric in logged) == curve(trial)
        assert float(found.data.params["lr0"]) == trial.config["lr0"]
        assert found.info.status == {"cut": "KILLED", "completed": "FINISHED"}[trial.state]
        assert ("final/test" in found.data.metrics) == trial.is_repeat


def test_a_broken_tracker_is_a_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    tracked(tmp_path, tensorboard=tmp_path / "file")
    assert "TensorBoard cannot be written to" in caplog.text
