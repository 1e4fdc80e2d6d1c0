"""The Trainer around a user's own: seeds, checkpoints, the best epoch, stopping, and resampled scores."""

import io
import json
import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from yolotune.domain.errors import JobError
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.measurements import Epoch, Evaluation, Outcome
from yolotune.domain.plateau import Plateau, watched_loss
from yolotune.domain.record import Split
from yolotune.domain.setup import Setup
from yolotune.domain.variant import Variant
from yolotune.training.device import Diverged, median_ms, open_device, outcome_of
from yolotune.training.own import OwnTrainer, Trial
from yolotune.training.probe import time_first_epoch
from yolotune.training.protocol import CHECKPOINT, WEIGHTS, Pace, Run
from yolotune.training.state import State, load, save

_BUILT_WITH = "yolotune"
"""A key of a state_dict's `_metadata`, which torch saves with it and ignores when it loads it."""


class OwnLoop:
    def __init__(self, kind: type[OwnTrainer], setup: Setup, model: str, data: Path, *, gpu: bool, threads: int):
        self._kind, self._setup, self._name, self._data = kind, setup, model.partition(":")[2], data
        self._device, self._threads = open_device(gpu), threads

    def train(self, run: Run, on_epoch: Callable[[Epoch], bool]) -> Outcome:
        return outcome_of(lambda: self._train(run, on_epoch))

    def _train(self, run: Run, on_epoch: Callable[[Epoch], bool]) -> Outcome:
        trial = self._trial(run.arguments, run.fidelity)
        own, checkpoint = self._build(trial, run.seed), run.folder / CHECKPOINT
        parts = {name: part for name, part in vars(own).items() if hasattr(part, "state_dict")}
        state = load(checkpoint) if checkpoint.exists() else {"parts": {}, "scores": [], "losses": []}
        for name, saved in state["parts"].items():
            parts[name].load_state_dict(saved)
        scores, losses, plateau = state["scores"], state["losses"], Plateau.of(trial.settings)
        for number in range(len(scores) + 1, min(run.stop, trial.epochs) + 1):
            _seed(run.seed, number)
            with _scaled_rate(list(parts.values()), plateau.lr_scale(losses)):
                epoch = self._epoch(own, number)
            if run.keep_weights and epoch.objective >= max(scores, default=-math.inf):
                state["best"] = _weights(own.model, trial)
            scores.append(epoch.objective)
            losses.append(watched_loss(epoch))
            wanted = on_epoch(epoch)
            is_stale = 0 < trial.settings.get("patience", 0) <= number - 1 - scores.index(max(scores))
            if number == trial.epochs or is_stale or plateau.should_stop(losses):
                if run.keep_weights:
                    save(state["best"], run.folder / WEIGHTS)
                return "completed"
            if not wanted:
                break
        save(state | {"parts": {name: part.state_dict() for name, part in parts.items()}}, checkpoint)
        return "paused"

    def _epoch(self, own: OwnTrainer, number: int) -> Epoch:
        began = time.perf_counter()
        own.model.train()
        loss = float(own.train_epoch())
        if not (math.isfinite(loss) and all(weights.isfinite().all() for weights in own.model.parameters())):
            raise Diverged
        metrics = self._metrics(own, _test(own, "val"))
        val_loss = metrics.pop("loss", math.nan)
        if not all(map(math.isfinite, metrics.values())):
            raise Diverged
        return Epoch(
            epoch=number,
            objective=self._setup.objective.score(metrics),
            metrics=metrics,
            train_loss=loss,
            val_loss=val_loss if math.isfinite(val_loss) else None,
            seconds=time.perf_counter() - began,
        )

    def score(self, weights: Path, split: Split, resamples: int) -> Evaluation:
        saved = torch.load(weights, map_location="cpu", weights_only=True)
        own = self._build(self._trial(json.loads(saved._metadata[_BUILT_WITH]["settings"])), seed=0)
        own.model.load_state_dict(saved)
        results, objective = _test(own, split), self._setup.objective
        metrics = {name: value for name, value in self._metrics(own, results).items() if math.isfinite(value)}
        draws = np.random.default_rng(0).integers(len(results), size=(resamples, len(results)))
        resampled = [objective.score(self._metrics(own, [results[index] for index in draw])) for draw in draws]
        return Evaluation(objective=objective.score(metrics), metrics=metrics, resamples=resampled)

    def probe(self) -> Pace:
        arguments = self._setup.arguments(self._setup.baseline)
        start, epoch = time_first_epoch(self, arguments)
        variants = tuple(self._measured(variant, arguments) for variant in self._setup.variants)
        return Pace(int(str(arguments.get("batch", 1))), start, epoch, variants)

    def _measured(self, variant: Variant, arguments: dict[str, Any]) -> Variant:
        """Latency is that of the model on a batch of one picture in three channels."""
        trial = self._trial(arguments | variant.settings)
        model, saved = self._build(trial, seed=0).model.eval(), io.BytesIO()
        torch.save(_weights(model, trial), saved)
        picture = torch.zeros(1, 3, trial.imgsz, trial.imgsz, device=self._device)
        with torch.no_grad():
            latency = median_ms(lambda: model(picture), self._device)
        return Variant(settings=variant.settings, measures={"latency_ms": latency, "size_mb": saved.tell() / 1e6})

    def _trial(self, arguments: dict[str, Any], fidelity: Fidelity = FULL) -> Trial:
        setup = self._setup
        settings = {name: value for name, value in arguments.items() if name not in ("epochs", "imgsz")}
        epochs = fidelity.schedule or arguments.get("epochs", setup.epochs)
        if fidelity.schedule and "warmup_epochs" in settings:
            settings["warmup_epochs"] *= epochs / setup.epochs
        imgsz = fidelity.imgsz or arguments.get("imgsz", setup.imgsz)
        return Trial(self._name, settings, self._data, setup.dataset.classes, epochs, imgsz, self._device)

    def _build(self, trial: Trial, seed: int) -> OwnTrainer:
        torch.set_num_threads(self._threads)
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
        _seed(seed, 0)
        return self._kind(trial)

    def _metrics(self, own: OwnTrainer, results: list[Any]) -> dict[str, float]:
        metrics = {name: float(value) for name, value in own.summarise(results).items()}
        if missing := [name for name in self._kind.metrics if name not in metrics]:
            raise JobError(f"{self._kind.__name__} lists {missing[0]} in metrics, but reports {', '.join(metrics)}.")
        return metrics


@torch.no_grad()
def _test(own: OwnTrainer, split: Split) -> list[Any]:
    own.model.eval()
    return list(own.test(split))


def _seed(seed: int, epoch: int) -> None:
    """An epoch draws the same numbers whether or not the trial was paused before it."""
    mixed = int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
    random.seed(mixed)
    np.random.seed(mixed)
    torch.manual_seed(mixed)


def _weights(model: torch.nn.Module, trial: Trial) -> State:
    """The settings go with them, since scoring has only this file to build the model again from."""
    weights: Any = model.state_dict()
    for name in weights:
        weights[name] = weights[name].detach().to("cpu", copy=True)
    settings = trial.settings | {"epochs": trial.epochs, "imgsz": trial.imgsz}
    weights._metadata[_BUILT_WITH] = {"settings": json.dumps(settings)}
    return weights  # type: ignore[no-any-return]


@contextmanager
def _scaled_rate(parts: list[Any], scale: float) -> Iterator[None]:
    """Only for the length of each step, so that the user's own scheduler never sees it."""
    rates: list[float] = []

    def before(optimizer: torch.optim.Optimizer, *_: object) -> None:
        rates[:] = [group["lr"] for group in optimizer.param_groups]
        for group in optimizer.param_groups:
            group["lr"] = group["lr"] * scale

    def after(optimizer: torch.optim.Optimizer, *_: object) -> None:
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate

    with ExitStack() as hooks:
        for optimizer in (part for part in parts if isinstance(part, torch.optim.Optimizer)):
            hooks.enter_context(optimizer.register_step_pre_hook(before))
            hooks.enter_context(optimizer.register_step_post_hook(after))
        yield
