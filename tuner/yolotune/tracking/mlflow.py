"""An MLflow experiment for the job, with a run for each trial."""

import os
import re
import time

from yolotune.domain.errors import InputError
from yolotune.domain.history import History
from yolotune.domain.trial import Trial
from yolotune.tracking.protocol import scalars, title

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read as it is imported
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # we try again ourselves, and the job does not wait
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
try:
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param, RunTag
except ImportError:
    raise InputError("YOLOTUNE_MLFLOW: MLflow is not installed. Install yolotune[mlflow], or unset it.") from None

_ENDINGS = {"completed": "FINISHED", "cut": "KILLED", "diverged": "FAILED", "out_of_memory": "FAILED"}
_BATCH = 900


class MLflow:
    def __init__(self, uri: str, job_id: str) -> None:
        self._uri, self._job_id = uri, job_id
        self._client: MlflowClient | None = None
        self._experiment = ""
        self._runs: dict[int, tuple[str, int]] = {}
        """By trial, its run and the epochs logged."""

    def update(self, history: History, trial: Trial) -> None:
        client = self._client = self._client or self._connect(history)
        if trial.number not in self._runs:
            tags = {"trial": str(trial.number), "stage": trial.stage, "epochs": "0"}
            run = client.create_run(self._experiment, tags=tags, run_name=f"{trial.number}-{trial.stage}")
            self._runs[trial.number] = run.info.run_id, 0
        run_id, done = self._runs[trial.number]
        now = int(time.time() * 1000)
        metrics = [
            Metric(re.sub(r"[^\w/. -]", "", name), value, now, epoch.epoch)
            for epoch in trial.curve[done:]
            for name, value in scalars(epoch).items()
        ]
        if trial.evaluation:
            metrics.append(Metric(f"final/{history.setup.scored_split}", trial.evaluation.objective, now, trial.epochs))
        for start in range(0, len(metrics), _BATCH):
            client.log_batch(run_id, metrics[start : start + _BATCH])
        settings = [Param(name, str(value)) for name, value in (trial.config | {"seed": trial.seed}).items()]
        client.log_batch(
            run_id, params=settings, tags=[RunTag("epochs", str(trial.epochs)), RunTag("state", trial.state)]
        )
        self._runs[trial.number] = run_id, trial.epochs
        if trial.state in _ENDINGS:
            client.set_terminated(run_id, _ENDINGS[trial.state])

    def _connect(self, history: History) -> MlflowClient:
        client = MlflowClient(self._uri)
        name = title(history, self._job_id)
        known = client.get_experiment_by_name(name)
        self._experiment = known.experiment_id if known else client.create_experiment(name)
        token = None
        while True:
            runs = client.search_runs([self._experiment], page_token=token)
            for run in runs:
                if "trial" in (tags := run.data.tags):
                    self._runs[int(tags["trial"])] = run.info.run_id, int(tags["epochs"])
            if not (token := runs.token):
                return client
