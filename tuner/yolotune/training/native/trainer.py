"""The Trainer of every family in this package: one job on one worker."""

import io
from collections.abc import Callable
from pathlib import Path

import torch

from yolotune.domain.details import Details
from yolotune.domain.measurements import Epoch, Evaluation, Outcome
from yolotune.domain.metrics import catalogue
from yolotune.domain.record import Config, Split
from yolotune.domain.setup import Setup
from yolotune.domain.variant import Variant
from yolotune.training.device import median_ms, open_device, outcome_of
from yolotune.training.matches import evaluate
from yolotune.training.memory import exempt_imports_from_collection, keep_freed_memory, return_freed_memory
from yolotune.training.native import networks
from yolotune.training.native.classification import Classifier
from yolotune.training.native.detection import Detector
from yolotune.training.native.inspection import inspect
from yolotune.training.native.learner import Learner, Settings
from yolotune.training.native.loop import Segment, seed_generators, weights_of
from yolotune.training.native.pictures import Pictures
from yolotune.training.probe import time_first_epoch
from yolotune.training.protocol import Pace, Run

Start = Callable[[Settings, Pictures, torch.device], Learner]
"""Makes a trial's network as it is before any training."""


class NativeTrainer:
    def __init__(self, start: Start, setup: Setup, data: Path, *, gpu: bool, threads: int) -> None:
        self._start, self._setup, self._threads = start, setup, threads
        self._device = open_device(gpu)
        self._pictures = Pictures(data, setup.dataset, threads)
        self._metrics = catalogue(setup.dataset.task, dict(enumerate(setup.dataset.classes)))
        exempt_imports_from_collection()
        if not gpu:
            keep_freed_memory()

    def train(self, run: Run, on_epoch: Callable[[Epoch], bool]) -> Outcome:
        try:
            return outcome_of(lambda: self._segment(run).train(on_epoch))
        finally:
            return_freed_memory()
            torch.cuda.empty_cache()  # other workers may share the GPU

    def score(self, weights: Path, split: Split, resamples: int) -> Evaluation:
        matches = self._finished(weights).predict(split).matches
        return evaluate(matches, self._setup.objective, self._metrics, resamples)

    def inspect(self, weights: Path, split: Split, folder: Path) -> Details:
        return inspect(self._finished(weights), split, folder)

    def probe(self) -> Pace:
        arguments = self._setup.arguments(self._setup.baseline)
        batch = arguments["batch"]
        assert isinstance(batch, int)

        def rehearse() -> Outcome:
            """Reads the pictures; and the first use of each kernel is slow."""
            self._segment(Run(arguments, seed=0, stop=1, folder=Path())).epoch(most_batches=1)
            return "paused"

        outcome_of(rehearse)
        seconds = time_first_epoch(self, arguments)
        return Pace(batch, *seconds, tuple(self._measured(variant, arguments) for variant in self._setup.variants))

    @torch.no_grad()
    def _measured(self, variant: Variant, arguments: Config) -> Variant:
        """A detector's last suppression of boxes is left out: its time depends on what the trained weights find."""
        settings = {"imgsz": self._setup.imgsz} | arguments | variant.settings
        learner, saved = self._new(settings, seed=0), io.BytesIO()
        torch.save(weights_of(learner), saved)
        network, imgsz = learner.network.eval(), learner.description["imgsz"]
        if isinstance(learner, Detector):
            last = getattr(network, "roi_heads", network)
            last.postprocess_detections = lambda *_: [] if last is network else ([], [], [])
        picture = torch.zeros(1, 3, imgsz, imgsz, device=self._device)
        latency = median_ms(lambda: network(picture), self._device)
        return Variant(settings=variant.settings, measures={"latency_ms": latency, "size_mb": saved.tell() / 1e6})

    def _segment(self, run: Run) -> Segment:
        imgsz = run.fidelity.imgsz or run.arguments.get("imgsz", self._setup.imgsz)
        settings = run.arguments | {"imgsz": imgsz}
        return Segment(self._new(settings, run.seed), run, settings, self._setup, self._metrics)

    def _new(self, settings: Settings, seed: int) -> Learner:
        self._claim_device()
        seed_generators(self._device, seed)
        return self._start(settings, self._pictures, self._device)

    def _finished(self, weights: Path) -> Learner:
        self._claim_device()
        kind = Classifier if self._setup.dataset.task == "classify" else Detector
        return kind(*networks.load(weights), self._pictures, self._device)

    def _claim_device(self) -> None:
        """Each time, since another family's trainer may share the process."""
        torch.set_num_threads(self._threads)
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
