"""Packing trusts the meter, so it must read the trial's own GPU and the memory that its container allows."""

import pytest

from tests.engine.installed import pynvml
from tests.processes import wait_for
from yolotune.engine import gpu_meter
from yolotune.engine.packing import trials_per_gpu


@pytest.fixture(autouse=True)
def two_gpus(monkeypatch):
    monkeypatch.setenv("FAKE_GPUS", "24,80")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    monkeypatch.setattr(gpu_meter, "pynvml", pynvml)
    monkeypatch.setattr(gpu_meter, "_FIRST_WINDOW_SECONDS", 0)


def test_a_container_that_holds_one_trial_gets_no_second(monkeypatch):
    monkeypatch.setattr(gpu_meter, "_ram", lambda: 10**6)
    monkeypatch.setattr(gpu_meter, "memory_limit", lambda: 4 * 10**6)
    meter = gpu_meter.GpuMeter()
    with meter.running():
        load = wait_for(lambda: meter.epoch_ended() or meter.load)
    assert (load.gpu_memory, trials_per_gpu(load, cores=16)) == (80 * 10**9, 1)


def test_unlike_gpus_are_read_only_when_cuda_numbers_them_by_bus(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlDeviceGetName", str)
    assert gpu_meter._visible_gpu() is None
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert gpu_meter._visible_gpu() == 80
