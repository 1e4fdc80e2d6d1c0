"""One segment of one trial.

Every epoch seeds the random generators afresh, and the learning rate follows from the epochs so far. So a checkpoint
holds little beside the weights and the optimizer, and a trial that is paused trains exactly as one that is not.
"""

import math
import time
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch

from yolotune.domain.measurements import Epoch, Outcome
from yolotune.domain.metrics import Metric
from yolotune.domain.plateau import Plateau, watched_loss
from yolotune.domain.setup import Setup
from yolotune.training.device import Diverged
from yolotune.training.matches import measure_all
from yolotune.training.native.augmentation import Augmentation
from yolotune.training.native.learner import Learner, Settings
from yolotune.training.protocol import CHECKPOINT, WEIGHTS, Run
from yolotune.training.state import State, load, save

_DIGITS = 5


def seed_generators(device: torch.device, *numbers: int) -> None:
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def make_optimizer(network: torch.nn.Module, settings: Settings) -> torch.optim.Optimizer:
    """As in Ultralytics, `momentum` is Adam's first beta, and neither biases nor normalisation decay."""
    momentum = settings["momentum"]
    makers: dict[str, Callable[..., torch.optim.Optimizer]] = {
        "SGD": partial(torch.optim.SGD, momentum=momentum, nesterov=True),
        "RMSProp": partial(torch.optim.RMSprop, momentum=momentum),
    }
    name = settings["optimizer"]
    make = makers.get(name) or partial(getattr(torch.optim, name), betas=(momentum, 0.999))
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [each for each in trained if each.ndim > 1], "weight_decay": settings["weight_decay"]},
        {"params": [each for each in trained if each.ndim <= 1], "weight_decay": 0.0},
    ]
    return make(groups, lr=settings["lr0"], foreach=True)


def weights_of(learner: Learner) -> State:
    """What `networks.load` reads."""
    tensors = {name: tensor.cpu() for name, tensor in learner.network.state_dict().items()}
    return {"description": learner.description, "state_dict": tensors}


class Segment:
    def __init__(self, learner: Learner, run: Run, settings: Settings, setup: Setup, metrics: Mapping[str, Metric]):
        self._learner, self._run, self._settings = learner, run, settings
        self._objective, self._metrics = setup.objective, metrics
        self._epochs = run.fidelity.schedule or setup.epochs
        self._warm_up = min(settings["warmup_epochs"], setup.epochs - 1) * self._epochs / setup.epochs
        self._plateau, self._augmentation = Plateau.of(settings), Augmentation.of(settings)
        self._optimizer = make_optimizer(learner.trained, settings)
        # Not bfloat16: torchvision computes anchors in the features' type, and would misplace them by pixels.
        self._half = learner.device.type == "cuda" and settings["amp"]
        self._scaler = torch.amp.GradScaler(enabled=self._half)
        self._scores: list[float] = []
        self._losses: list[float | None] = []
        self._best: State | None = None

    def train(self, on_epoch: Callable[[Epoch], bool]) -> Outcome:
        run, trained = self._run, self._learner.trained
        if (run.folder / CHECKPOINT).exists():
            self._restore(load(run.folder / CHECKPOINT))
        while True:
            report = self.epoch()
            if not run.keep_weights:
                self._best = None
            elif self._best is None or report.objective >= self._best["objective"]:
                weights = {name: tensor.to("cpu", copy=True) for name, tensor in trained.state_dict().items()}
                self._best = {"objective": report.objective, "weights": weights}
            go_on = on_epoch(report)
            if self._is_complete():
                if self._best:
                    trained.load_state_dict(self._best["weights"])
                    save(weights_of(self._learner), run.folder / WEIGHTS)
                return "completed"
            if not go_on or report.epoch >= run.stop:
                save(self._capture(), run.folder / CHECKPOINT)
                return "paused"

    def epoch(self, most_batches: int | None = None) -> Epoch:
        learner, began = self._learner, time.perf_counter()
        train_loss = self._fit(most_batches)
        tensors = [tensor for tensor in learner.trained.state_dict().values() if tensor.is_floating_point()]
        if not math.isfinite(train_loss) or not torch.stack(torch._foreach_norm(tensors)).isfinite().all():
            raise Diverged
        seed_generators(learner.device, 0)  # Faster R-CNN's loss is of regions that it draws
        predictions = learner.predict("val")
        summary = {name: metric for name, metric in self._metrics.items() if metric.category is None}
        named = {name: self._metrics[name] for name in self._objective.weights}
        measured = measure_all(predictions.matches, summary | named)
        report = Epoch(
            epoch=len(self._scores) + 1,
            objective=round(self._objective.score(measured), _DIGITS),
            metrics={name: round(measured[name], _DIGITS) for name in summary},
            train_loss=round(train_loss, _DIGITS),
            val_loss=round(predictions.loss, _DIGITS) if math.isfinite(predictions.loss) else None,
            seconds=time.perf_counter() - began,
        )
        self._scores.append(report.objective)
        self._losses.append(watched_loss(report))
        return report

    def _fit(self, most_batches: int | None) -> float:
        """Returns the mean loss."""
        learner, optimizer, scaler, epoch = self._learner, self._optimizer, self._scaler, len(self._scores)
        seed_generators(learner.device, self._run.seed, epoch + 1)
        indices, rate, losses = self._shuffled(), self._rate(epoch), []
        learner.set_training()
        for step, batch in enumerate(learner.batches(indices[:most_batches], self._augmentation, epoch), 1):
            progress = epoch + step / len(indices)
            for group in optimizer.param_groups:
                group["lr"] = rate * progress / self._warm_up if progress < self._warm_up else rate
            with torch.autocast(learner.device.type, torch.float16, enabled=self._half):
                loss = learner.loss(*batch)
            if not self._half and not loss.isfinite():  # in half precision, the scaler skips such a step
                raise Diverged
            scaler.scale(loss).backward()
            if learner.largest_gradient:
                scaler.unscale_(optimizer)
                torch.nn.utils.clip_grad_norm_(learner.trained.parameters(), learner.largest_gradient)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            losses.append(loss.detach())
        every = torch.stack(losses)
        return float(every[every.isfinite()].mean())

    def _shuffled(self) -> list[list[int]]:
        size, order = self._settings["batch"], torch.randperm(len(self._learner.pictures.labels("train"))).tolist()
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        if len(batches[-1]) == 1 < min(size, len(batches)):  # batch normalisation can refuse a single picture
            batches[-2:] = [batches[-2] + batches[-1]]
        return batches

    def _rate(self, epoch: int) -> float:
        """Falls as Ultralytics' does, towards `lrf` of `lr0`."""
        settings, done = self._settings, epoch / self._epochs
        fallen = (1 - math.cos(math.pi * done)) / 2 if settings["cos_lr"] else done
        return float(settings["lr0"] * (1 - fallen * (1 - settings["lrf"])) * self._plateau.lr_scale(self._losses))

    def _is_complete(self) -> bool:
        scores, patience = self._scores, self._settings["patience"]
        since_best = len(scores) - 1 - scores.index(max(scores)) if max(scores) else 0
        return len(scores) >= self._epochs or 0 < patience <= since_best or self._plateau.should_stop(self._losses)

    def _capture(self) -> State:
        return {
            "model": self._learner.trained.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
            "scores": self._scores,
            "losses": self._losses,
            "best": self._best,
        }

    def _restore(self, state: State) -> None:
        self._learner.trained.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:  # empty if it was paused on a CPU
            self._scaler.load_state_dict(state["scaler"])
        self._scores, self._losses, self._best = state["scores"], state["losses"], state["best"]
