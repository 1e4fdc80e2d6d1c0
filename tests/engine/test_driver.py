"""The driver on a real Ray cluster with two fake GPUs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.engine.scripted_family import INSTALLED
from tests.server.replica import until
from yolotune.data.synthetic import make_dataset
from yolotune.domain.events import SegmentFinished, SegmentLost
from yolotune.domain.job import Job
from yolotune.domain.launch import Control, Launch
from yolotune.domain.status import Status
from yolotune.engine.embedded import embedded_environment
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob

HEAD = """
import sys, ray
from yolotune.engine.cluster import lean_start
with lean_start():
    print(ray.init("local", num_cpus=6, num_gpus=2, include_dashboard=False, object_store_memory=10**8,
                   _temp_dir=sys.argv[1], log_to_driver=False).address_info["gcs_address"], flush=True)
sys.stdin.read()
"""
FREE_GPUS = "import sys, ray; ray.init(sys.argv[1]); print(ray.available_resources().get('GPU', 0))"


@pytest.fixture(scope="module")
def cluster():
    home = Path(tempfile.mkdtemp(dir="/tmp"))
    environment = os.environ | embedded_environment(home) | {"PYTHONPATH": os.pathsep.join([str(INSTALLED), *sys.path])}
    environment |= {"FAKE_GPUS": "24,8", "RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    command = [sys.executable, "-c", HEAD, home]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as head:
        address = head.stdout.readline().strip()
        assert address, "Ray did not start"
        yield address, environment
    shutil.rmtree(home, ignore_errors=True)


class Driven:
    def __init__(self, cluster, folder, data):
        (self.address, self.environment), self.folder, self.data = cluster, folder, data
        self.stored = StoredJob(FolderStore(folder / "store"), "job")
        self.processes = []

    def start(self, faults=None, seconds=0.0, **settings):
        script = {"faults": faults or {}, "marks": str(self.folder), "seconds": seconds}
        (self.folder / "model").write_text(json.dumps(script))
        job = {"data": str(self.data), "model": f"scripted:{self.folder}/model", "epochs": 8, "imgsz": 64, "budget": 8}
        self.stored.write(Launch(job=Job(**job | {"recipe": "asha"} | settings)))
        return self.again()

    def again(self):
        command = [sys.executable, "-m", "yolotune.engine.main", self.stored.store.address, "job"]
        command += ["--ray-address", self.address]
        self.processes.append(subprocess.Popen([*command, f"--attempt={len(self.processes)}"], env=self.environment))
        return self

    def finish(self):
        assert self.processes[-1].wait(240) == 0
        return self.status

    @property
    def status(self):
        return self.stored.read(Status) or Status()

    @property
    def running(self):
        return self.status.progress.running if self.status.progress else []

    @property
    def history(self):
        return self.stored.journal().read()

    def events(self, kind):
        return [event for batch in self.stored.journal().batches() for event in batch.events if isinstance(event, kind)]

    def free_gpus(self):
        command = [sys.executable, "-c", FREE_GPUS, self.address]
        return float(subprocess.run(command, env=self.environment, capture_output=True, check=True).stdout.split()[-1])


@pytest.fixture
def job(cluster, tmp_path):
    driven = Driven(cluster, tmp_path, make_dataset(tmp_path / "data", "detect", train=4, val=4, test=4))
    yield driven
    for process in driven.processes:
        process.kill()
        process.wait()


def test_fractions_of_every_gpu_are_used_by_workers_that_stay_warm(job):
    status = job.start(seconds=0.1, budget=20, resources={"gpus": 0.5}).finish()
    assert (status.state, status.placement.workers) == ("succeeded", 4)
    gpus = {segment.worker: segment.epochs[0].metrics["gpu"] for segment in job.events(SegmentFinished)}
    assert sorted(gpus.values()) == [0, 0, 1, 1]
    kept = {entry.key for entry in job.stored.store.list(job.stored.checkpoints)}
    assert kept == {job.history.by_stage[stage][0].key for stage in ("baseline", "confirm")}


def test_failed_trials_are_recorded_as_what_they_were_and_the_search_goes_on(job):
    faults = {"0.2": "diverged", "0.3": "out_of_memory", "0.4": "dies once", "0.5": "dies"}
    job.start(faults, recipe="random", budget=12, space={"lr0": {"choices": [0.2, 0.3, 0.4, 0.5]}})
    assert job.finish().state == "succeeded"
    states = {trial.config["lr0"]: trial.state for trial in job.history.searched}
    assert states == {0.2: "diverged", 0.3: "out_of_memory", 0.4: "completed", 0.5: "cut"}
    assert len(job.events(SegmentLost)) == 1 + 4


def test_whole_gpus_are_packed_by_their_size_and_given_up_whole(job):
    job.start(seconds=0.3, epochs=1000, budget=60, recipe="random")
    until(lambda: len(job.running) == 3 + 2)
    assert (job.status.held, job.status.placement.gpus) == (2, 1)
    job.stored.write(Control(workers=1))
    until(lambda: job.status.held == 1 and len(job.running) == 3)
    assert job.free_gpus() == 1
    job.stored.write(Control(stop=True))
    assert job.finish().state == "stopped" and not job.events(SegmentLost)
    workers = {
        segment.worker: segment.epochs[0].metrics["gpu"] for segment in job.events(SegmentFinished) if segment.epochs
    }
    assert sorted(workers.values()) == [0, 0, 0, 1, 1]
    assert job.history.gpu_seconds < job.history.worker_seconds


@pytest.mark.parametrize(
    "resources", [{}, pytest.param({"gpus": 0.5, "cpus": 1}, marks=pytest.mark.long)], ids=["packed", "fraction"]
)
def test_a_trial_short_of_memory_among_neighbours_is_run_again_alone(job, resources):
    job.stored.write(Control(workers=2 if resources else 1))
    faults = {str(number / 100): "needs a whole GPU" for number in range(10, 70, 2)}
    space = {"lr0": {"choices": [number / 100 for number in range(10, 70)]}}
    job.start(faults, seconds=0.3, epochs=4, budget=60, recipe="random", space=space, resources=resources)
    lost = until(lambda: job.history and job.events(SegmentLost))[0]
    until(lambda: job.history.trials[lost.trial].state == "completed")
    job.stored.write(Control(stop=True))
    assert job.finish().state == "stopped"
    history = job.history
    assert not any(trial.has_failed for trial in history.trials.values())
    assert [epoch.epoch for epoch in history.trials[lost.trial].curve] == [1, 2, 3, 4]
    assert history.spent == sum(trial.epochs for trial in history.trials.values())


def test_a_trial_can_have_several_gpus(job):
    status = job.start(budget=3, resources={"gpus": 2}).finish()
    assert (status.state, status.placement.workers) == ("succeeded", 1)
    assert {segment.epochs[0].metrics["gpus"] for segment in job.events(SegmentFinished)} == {2}


def test_a_fault_of_the_job_is_reported_and_not_scored(job):
    status = job.start({"0.2": "raises"}, space={"lr0": {"choices": [0.2]}}).finish()
    assert (status.state, status.bad_input) == ("failed", False)
    assert "KeyError: 'no such layer'" in status.error
    assert job.history.leader() is None
    assert b"no such layer" in job.stored.store.read(f"{job.stored.artifacts}/report.html")


def test_more_gpus_than_any_node_has_is_bad_input(job):
    status = job.start(resources={"gpus": 3}).finish()
    assert status.bad_input and "no node has more than 2" in status.error
    assert job.history is None


def test_a_shrinking_share_frees_gpus_and_loses_no_epoch(job):
    job.start(seconds=0.2, epochs=1000, recipe="random")
    until(lambda: len(job.running) == 2)
    job.stored.write(Control(workers=1))
    until(lambda: job.free_gpus() == 1)
    job.stored.write(Control(workers=0))
    until(lambda: job.free_gpus() == 2)
    spent = job.history.spent
    job.stored.write(Control())
    until(lambda: len(job.running) == 2 and job.status.progress.spent_epochs > spent + 2)
    job.stored.write(Control(stop=True))
    assert job.finish().state == "stopped"
    assert job.history.spent > spent > 0 and not job.events(SegmentLost)
    for trial in job.history.trials.values():
        assert [epoch.epoch for epoch in trial.curve] == list(range(1, trial.epochs + 1))


def test_a_driver_presumed_dead_gives_way_to_its_successor(job):
    job.start(seconds=0.05, resources={"max_parallel": 1, "cpus": 1})
    until(lambda: job.running)
    sleeper = psutil.Process(job.processes[0].pid)
    sleeper.suspend()
    assert job.again().finish().state == "succeeded"
    trials = job.history.trials
    sleeper.resume()
    assert job.processes[0].wait(120) == 0
    assert (job.history.trials, job.status.attempt, job.status.state) == (trials, 1, "succeeded")


def test_automatic_batch_is_resolved_once_and_wall_time_buys_a_search(job):
    status = job.start(
        seconds=0.1, budget="1h", train={"batch": -1}, space={"lr0": {"choices": [0.2, 0.3, 0.4]}}
    ).finish()
    assert status.state == "succeeded", status.error
    assert {epoch.metrics["batch"] for trial in job.history.trials.values() for epoch in trial.curve} == {24}
    assert len(job.history.searched) == 3 and job.history.plan.epochs > 1000
