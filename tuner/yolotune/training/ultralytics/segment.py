"""One segment of one trial: the stock trainer's own loop, changed so that it can stop and go on at any epoch."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, cast

import torch
from ultralytics.utils import RANK, USER_CONFIG_DIR

from yolotune.domain.families.ultralytics import OPT_INS
from yolotune.domain.measurements import Epoch, Outcome
from yolotune.domain.metrics import Metric
from yolotune.domain.record import Split
from yolotune.domain.setup import Setup
from yolotune.training.device import Diverged
from yolotune.training.matches import measure_all
from yolotune.training.protocol import CHECKPOINT, WEIGHTS, Run
from yolotune.training.state import State
from yolotune.training.ultralytics import checkpoint
from yolotune.training.ultralytics.additions import DIGITS, Additions, in_front
from yolotune.training.ultralytics.collective import from_first, rank, ranks
from yolotune.training.ultralytics.layout import channels_last_kernels
from yolotune.training.ultralytics.loader import EpochLoader
from yolotune.training.ultralytics.models import ModelSource
from yolotune.training.ultralytics.packing import load_packed, save_packed
from yolotune.training.ultralytics.pictures import Pictures
from yolotune.training.ultralytics.scoring import StockMatches, match_predictions, run_validator
from yolotune.training.ultralytics.shortcuts import cpu_shortcuts


@dataclass(frozen=True)
class Warm:
    """What a worker keeps between segments."""

    setup: Setup
    model_name: str
    source: ModelSource
    data: dict[str, Any]
    pictures: Pictures
    metrics: Mapping[str, Metric]
    device: torch.device
    loader_workers: int


class _Unshown(dict[str, Any]):
    """Stock formats the running losses for its progress bar, which has the host wait for the GPU at every batch."""

    def values(self) -> Any:
        return [0.0] * len(self)


class Segment(Additions):
    """Goes in front of a task's stock trainer. `train()` runs it, and leaves `outcome`."""

    def __init__(self, warm: Warm, run: Run, on_epoch: Callable[[Epoch], bool]):
        self.warm, self.run, self.on_epoch = warm, run, on_epoch
        self.outcome: Outcome = "paused"
        self.rehearsal = False
        """Train one batch, validate, and end."""
        self.batches_since_step = 0
        self.best_epoch: State | None = None
        self._saved: State | None = None
        self._began = 0.0
        self._shortcuts = ExitStack()
        self._report: Epoch | None = None
        setup = warm.setup
        ours = {"model": warm.model_name, "imgsz": setup.imgsz, "seed": run.seed}
        quiet = {"plots": False, "verbose": False, "save_dir": str(USER_CONFIG_DIR / "unused")}
        given = {name: value for name, value in run.arguments.items() if name not in OPT_INS}
        super().__init__(overrides={**given, **ours, **quiet, "device": warm.device.type})
        if ranks() > 1:
            self.world_size, self.args.rect = ranks(), False  # as stock has them in its own processes

    @property
    def tloss(self) -> _Unshown | None:
        return self._tloss

    @tloss.setter
    def tloss(self, terms: dict[str, Any] | None) -> None:
        self._tloss = None if terms is None else _Unshown(terms)

    @property
    def _has_channels_last(self) -> bool:
        """On a CPU, where stock's training ignores the setting. A compiled model chooses its own layouts."""
        is_plain = not self.args.compile and self.args.amp != "bf16"
        return self.device.type == "cpu" and self.args.channels_last is not False and is_plain

    # Setting up, from what the worker has already read.

    def get_dataset(self) -> dict[str, Any]:
        return self.warm.data | ({"names": {0: "item"}, "nc": 1} if self.args.single_cls else {})

    def setup_model(self) -> None:
        source = self.warm.source
        weights = None if self.args.pretrained is False else source.weights
        self.model = self.get_model(cfg=source.architecture, weights=weights, verbose=False)
        if self._has_channels_last:
            self.model.to(memory_format=torch.channels_last)

    def build_dataset(self, img_path: str, mode: Split = "train", batch: int | None = None) -> Any:
        return self.warm.pictures.dataset(mode, self.args, batch or self.batch_size, self.stride)

    def get_dataloader(self, dataset_path: str, batch_size: int = 16, rank: int = 0, mode: Split = "train") -> Any:
        workers, self.args.workers = self.args.workers, 0
        stock = super().get_dataloader(dataset_path, batch_size, rank, mode)
        self.args.workers = workers
        if mode != "train":
            return self.warm.pictures.batches(mode, stock.dataset, batch_size)
        return EpochLoader(
            stock,
            seed=self.args.seed + 1 + RANK,
            workers=self.warm.loader_workers,
            restart_epoch=self.epochs - self.args.close_mosaic,
            device=self.device,
            stop=self.run.stop,
            augment_on_device=bool(self.run.arguments.get("gpu_augment")),
        )

    def build_optimizer(self, *args: Any, **options: Any) -> torch.optim.Optimizer:
        optimizer: torch.optim.Optimizer = super().build_optimizer(*args, **options)
        if self.device.type == "cpu" and type(optimizer) in (torch.optim.SGD, torch.optim.AdamW):
            fused = self._has_channels_last and type(optimizer) is torch.optim.AdamW
            for group in optimizer.param_groups:
                group["fused" if fused else "foreach"] = True  # foreach is the same arithmetic, without a Python loop
        return optimizer

    def get_validator(self) -> Any:
        validator = super().get_validator()
        validator.device, validator.data = self.device, self.data
        validator.match_predictions = match_predictions
        return validator

    def resume_training(self, ckpt: None) -> None:
        if (path := self.run.folder / CHECKPOINT).exists():
            self._saved = load_packed(path)
            self.start_epoch = self._saved["epochs_done"]

    # The loop's hooks.

    def train(self) -> None:
        with self._shortcuts:
            super().train()

    def run_callbacks(self, event: str) -> None:
        match event:
            case "on_train_start" if self.device.type == "cpu":
                self._shortcuts.enter_context(cpu_shortcuts(self.validator))
                if self._has_channels_last:
                    self._shortcuts.enter_context(channels_last_kernels())
            case "on_train_epoch_start":
                self._start_epoch()
            case "on_train_batch_end":
                self._end_batch()
            case "on_fit_epoch_end":
                self._end_epoch()

    def _start_epoch(self) -> None:
        if self._saved is not None:  # only now, because stock clears the gradients just before
            checkpoint.restore(self, self._saved)
            self._saved = None
        self.train_loader.epoch = self.epoch
        self.stop = self.rehearsal
        self._oom_retries = math.inf  # with retries left, stock would halve the batch and carry on
        self._began = time.perf_counter()

    def optimizer_step(self) -> None:
        """Stock counts batches since the last step in a local variable, which a pause loses. See `_end_batch`."""

    def _end_batch(self) -> None:
        if self.device.type == "cpu" and not self.amp and not self.loss.isfinite():  # a GPU is asked once an epoch
            raise Diverged
        self.batches_since_step += 1
        if self.batches_since_step >= self.accumulate:
            super().optimizer_step()
            self.batches_since_step = 0

    def validate(self) -> tuple[dict[str, float], float]:
        model = self.ema.ema
        tensors = [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
        if not self.loss.isfinite() or not torch.stack(torch._foreach_norm(tensors)).isfinite().all():
            raise Diverged
        for statistic in model.buffers() if ranks() > 1 else ():  # as stock does, so that all score one model
            torch.distributed.broadcast(statistic, src=0)
        val_terms = run_validator(self.validator, model, self.test_loader, half=self.amp, with_loss=True)
        self.test_loader.draw_as_stock_does()
        report = self._report = from_first(None if rank() else self._measure(val_terms))
        assert report is not None
        self.watch(report)
        return report.metrics, report.objective

    def _measure(self, val_terms: Mapping[str, float]) -> Epoch:
        objective = self.warm.setup.objective
        summary = {name: metric for name, metric in self.warm.metrics.items() if metric.category is None}
        named = {name: self.warm.metrics[name] for name in objective.weights}
        measured = measure_all(StockMatches.of(self.validator), summary | named)
        return Epoch(
            epoch=self.epoch + 1,
            objective=round(objective.score(measured), DIGITS),
            metrics={name: round(measured[name], DIGITS) for name in summary},
            train_loss=self.without_gains(self.tloss or {}),
            val_loss=self.without_gains(val_terms),
            seconds=time.perf_counter() - self._began,
        )

    def _end_epoch(self) -> None:
        if from_first(not rank() and self._report_epoch()):
            self.stop = True
            state = checkpoint.capture(self)
            if not rank():
                save_packed(state, self.run.folder / CHECKPOINT)

    def _report_epoch(self) -> bool:
        """Whether to pause."""
        report = self._report
        assert report is not None
        if not self.run.keep_weights:
            self.best_epoch = None
        elif self.best_epoch is None or report.objective >= self.best_epoch["objective"]:
            weights = {name: tensor.to("cpu", copy=True) for name, tensor in self.ema.ema.state_dict().items()}
            self.best_epoch = {"objective": report.objective, "metrics": report.metrics, "weights": weights}
        go_on = self.on_epoch(report)
        if not self.stop:
            return not go_on or report.epoch >= self.run.stop
        self.outcome = "completed"  # by the schedule's end, patience or a plateau
        if self.run.keep_weights:
            checkpoint.export(self, self.run.folder / WEIGHTS)
        return False

    # What stock does and a trial does not.

    def _skip(self, *_: object, **__: object) -> None:
        pass

    save_model = save_metrics = final_eval = _handle_nan_recovery = _clear_memory = _setup_ddp = _skip

    def _get_memory(self, fraction: bool = False) -> float:
        return 0.0

    def release(self) -> None:
        """Breaks the reference cycles, so that the model is freed now and not at some later garbage collection."""
        if loader := getattr(self, "train_loader", None):
            loader.close()
            vars(loader.dataset).clear()
        self.__dict__.clear()


def new_segment(warm: Warm, run: Run, on_epoch: Callable[[Epoch], bool]) -> Segment:
    return cast(Segment, in_front(Segment, warm.source.task, warm.source.head)(warm, run, on_epoch))
