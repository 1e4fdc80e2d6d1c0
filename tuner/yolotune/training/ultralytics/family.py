"""What the engine calls for Ultralytics models."""

from pathlib import Path

import torch
from ultralytics.utils import DEFAULT_CFG

from yolotune.domain.setup import Setup
from yolotune.training.device import open_device
from yolotune.training.ultralytics.data_parallel import DataParallelTrainer
from yolotune.training.ultralytics.exporting import export, stock_settings
from yolotune.training.ultralytics.models import default_model, fetch_model, model_task
from yolotune.training.ultralytics.resolution import resolve
from yolotune.training.ultralytics.trainer import UltralyticsTrainer

__all__ = ["default_model", "export", "fetch_model", "model_task", "open_trainer", "resolve", "stock_settings"]


def open_trainer(setup: Setup, model: Path, data: Path, *, gpu: bool, threads: int) -> UltralyticsTrainer:
    """With `gpu`, on all the GPUs that this process can see."""
    device, ranks = open_device(gpu), torch.cuda.device_count() if gpu else 1
    allowed = setup.fixed.get("workers", DEFAULT_CFG.workers)
    assert isinstance(allowed, int)
    workers = min(allowed * ranks, threads) if gpu else 0  # stock, too, loads in the training process on a CPU
    if ranks > 1:
        return DataParallelTrainer(
            setup, model, data, device=device, threads=threads, loader_workers=workers, ranks=ranks
        )
    return UltralyticsTrainer(setup, model, data, device=device, threads=threads, loader_workers=workers)
