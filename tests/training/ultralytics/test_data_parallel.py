"""One trial in two processes. They use gloo and the CPU here, where on GPUs they would use NCCL."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
import torch

from tests.processes import is_alive, wait_for
from tests.training.ultralytics.jobs import CHECKOUT, SIZES, best_weights, same, train
from yolotune.domain.errors import InputError, JobError
from yolotune.training.protocol import CHECKPOINT, WEIGHTS, Run
from yolotune.training.ultralytics.data_parallel import DataParallelTrainer
from yolotune.training.ultralytics.packing import load_packed

SETTINGS = {"batch": 4, "nbs": 12, "close_mosaic": 2, "warmup_epochs": 1.4, "max_det": 20, "channels_last": False}
STOCK_RANK = f"""
import os, pickle, random, sys
from yolotune.training.ultralytics.containment import contained
import torch
from ultralytics.models.yolo.detect import DetectionTrainer
folder, settings = pickle.loads(bytes.fromhex(sys.argv[1]))

class OnCpus(DetectionTrainer):
    def _setup_ddp(self):
        pass
    def validate(self):  # stock's needs NCCL, and bears on training only through its draws
        [random.random() for _ in range({SIZES["val"]})]
        return {{}}, 0.0
    def save_model(self):
        torch.save(self.ema.ema.state_dict(), folder / f"{{self.epoch + 1}}.pt")
    def final_eval(self):
        pass

torch.distributed.init_process_group("gloo", (folder / "meeting").as_uri(), world_size=2, rank=int(os.environ["RANK"]))
with contained(select_device=lambda _: torch.device("cpu")):
    trainer = OnCpus(overrides=settings)
    trainer.world_size = 2
    trainer.train()
"""


def open_two(case, setup):
    cpu = torch.device("cpu")
    return DataParallelTrainer(setup, case.model, case.data, device=cpu, threads=1, loader_workers=0, ranks=2)


def processes_of(worker):
    return [psutil.Process(process.pid) for process in worker._ranks._processes]


def train_stock(case, folder):
    folder.mkdir()
    settings = {"model": str(case.model), "data": str(case.data), "epochs": 4, "imgsz": 64, "seed": 1, "plots": False}
    job = pickle.dumps((folder, settings | SETTINGS | {"device": "cpu", "project": str(folder)})).hex()
    shared = os.environ | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen([sys.executable, "-c", STOCK_RANK, job], env=shared | {"RANK": rank, "LOCAL_RANK": rank})
        for rank in "01"
    ]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def test_two_ranks_equal_stocks_with_or_without_pauses_and_end_with_a_failure(case, trained, tmp_path):
    job = replace(case(), model=trained.best)
    train_stock(job, tmp_path / "stock")
    setup = job.resolve(train=SETTINGS)
    worker = open_two(job, setup)
    _, whole = train(worker, setup.fixed, tmp_path / "whole", stops=[4])
    processes = processes_of(worker)
    _, first = train(worker, setup.fixed, tmp_path, stops=[1, 2, 3])
    assert same(load_packed(tmp_path / CHECKPOINT)["ema"], torch.load(tmp_path / "stock" / "3.pt"))
    assert train(worker, setup.fixed, tmp_path, stops=[4]) == (["completed"], whole[3:])
    assert first == whole[:3]
    assert same(best_weights(tmp_path), best_weights(tmp_path / "whole"))
    best = max(epoch.objective for epoch in whole)
    assert 0.01 < best == pytest.approx(worker.score(tmp_path / WEIGHTS, "val", 1).objective, rel=0.05)
    assert processes == processes_of(worker), "the ranks stay warm"

    assert train(worker, setup.fixed | {"box": 1e39}, tmp_path / "diverged", stops=[2]) == (["diverged"], [])
    assert not any(map(is_alive, processes))


@pytest.mark.long
def test_a_lost_rank_or_a_fault_ends_the_others_and_the_next_trial_starts_afresh(case, tmp_path):
    setup = case().resolve(train=SETTINGS)
    worker = open_two(case(), setup)
    train(worker, setup.fixed, tmp_path, stops=[1])
    processes = processes_of(worker)
    assert worker.train(Run(setup.fixed, 1, 4, tmp_path), lambda _: not processes[1].kill()) == "out_of_memory"
    assert not any(map(is_alive, processes))
    assert train(worker, setup.fixed, tmp_path, stops=[2])[0] == ["paused"]
    processes = processes_of(worker)
    with pytest.raises(JobError, match="nonsense"):
        train(worker, setup.fixed | {"optimizer": "nonsense"}, tmp_path / "fault", stops=[1])
    assert not any(map(is_alive, processes))


def test_ranks_end_when_their_worker_is_killed(tmp_path):
    script = (
        "from yolotune.training.ultralytics.data_parallel import Ranks\n"
        "ranks = Ranks(2, (), {}); print(*(each.pid for each in ranks._processes), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script], **pipes, cwd=CHECKOUT, env=os.environ | {"TMPDIR": tmp_path}
    ) as worker:
        processes = [psutil.Process(int(pid)) for pid in worker.stdout.readline().split()]
        worker.kill()
    assert len(processes) == 2
    wait_for(lambda: not any(map(is_alive, processes)), 30)


@pytest.mark.parametrize("job", [{"train": {"batch": -1}}, {"space": {"batch": [1, 8]}}])
def test_a_batch_that_cannot_be_shared_is_refused(case, job):
    with pytest.raises(InputError, match="cannot be shared among 2 GPUs"):
        open_two(case(), case().resolve(**job))
