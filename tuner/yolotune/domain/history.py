"""A job's state: the fold over its events."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from yolotune.domain import events
from yolotune.domain.errors import InputError
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.job import Job
from yolotune.domain.plan import Placement, Plan
from yolotune.domain.record import Config
from yolotune.domain.trial import Trial


class History:
    def __init__(self, created: events.JobCreated) -> None:
        self.created = created
        self.job = created.job
        self.setup = created.setup
        self.plan: Plan | None = None
        self.placement: Placement | None = None
        self.trials: dict[int, Trial] = {}
        self.searched: list[Trial] = []
        """The search's trials at the job's own fidelity, whose scores can be compared."""
        self.proxies: list[Trial] = []
        """The search's other trials."""
        self.by_stage: defaultdict[str, list[Trial]] = defaultdict(list)
        self.pending: dict[int, Trial] = {}
        self.committed: defaultdict[str, float] = defaultdict(float)
        """Epochs spent or promised, by stage, each weighted by its cost."""
        self.spent = 0
        self.cost = 0.0
        """The epochs spent, each weighted by its cost."""
        self.winner: Trial | None = None
        """Set once the search has ended."""
        self.seconds = 0.0
        """How long the job has run, less the time it was queued or paused."""
        self.worker_seconds = 0.0
        self.gpu_seconds = 0.0
        self.segments: list[tuple[float, events.SegmentFinished]] = []
        """Each with the time at which it ended."""
        self.succeeded = False
        self.failure: str | None = None

    def apply(self, event: events.Event, seconds: float = 0.0) -> None:
        self.seconds = max(self.seconds, seconds)
        match event:
            case events.DriverStarted():
                self.placement, self.failure = event.placement, None
                for trial in self.trials.values():
                    trial.state, trial.losses = "waiting" if trial.is_pending else trial.state, 0
            case events.Planned():
                self.plan, self.winner, self.succeeded = event.plan, None, False
            case events.TrialCreated():
                self._create(event)
            case events.TrialPromoted():
                with self._changing(event.trial) as trial:
                    trial.state, trial.target = "waiting", event.target
            case events.TrialsCut():
                for number in event.trials:
                    with self._changing(number) as trial:
                        trial.state, trial.key = "cut", None
            case events.SegmentStarted():
                self.trials[event.trial].state = "running"
            case events.SegmentFinished():
                self._finish_segment(event)
            case events.SegmentLost():
                trial = self.trials[event.trial]
                trial.losses += 1
                if trial.state == "running":  # otherwise it was being scored
                    trial.state = "waiting"
            case events.SearchEnded():
                self.winner = self.trials[event.winner]
            case events.TrialScored():
                self.trials[event.trial].evaluation = event.evaluation
            case events.JobFailed():
                self.failure = event.cause
            case events.JobSucceeded():
                self.succeeded = True

    @property
    def tried(self) -> list[Trial]:
        """Every trial but the repeats, to be counted rather than compared."""
        return self.searched + self.proxies

    def epoch_cost(self, config: Config, fidelity: Fidelity = FULL) -> float:
        """In epochs of the job's own dataset at its own image size."""
        pictures = self.job.epoch_cost({"imgsz": fidelity.imgsz or config.get("imgsz")})
        if fidelity.data is None:
            return pictures
        own, other = (each.dataset.splits["train"].images for each in (self.setup, self.setup.further[fidelity.data]))
        return pictures * other / own

    def is_within_limits(self, config: Config) -> bool:
        variant = self.setup.variant_of(config) if self.job.limits else None
        return variant is None or variant.meets(self.job.limits)

    def leader(self) -> Trial | None:
        """The best trial of the search so far. One stopped early would have kept at least its best so far."""
        scored = (trial for trial in self.searched if trial.curve and not trial.has_failed)
        if self.job.limits:  # a designed experiment trains its cells whatever they measure
            scored = (trial for trial in scored if self.is_within_limits(trial.config))
        return max(scored, key=lambda trial: (trial.best, trial.epochs), default=None)

    def check_same_job(self, job: Job) -> None:
        if differences := (self.created.asked or self.job).differences(job):
            raise self.different_job("; ".join(differences))

    @staticmethod
    def different_job(reason: str) -> InputError:
        return InputError(f"This folder holds a different job: {reason}. Use another --out for a new job.")

    def _create(self, event: events.TrialCreated) -> None:
        trial = Trial(event.trial, event.stage, event.config, event.seed, event.target, event.repeats)
        trial.fidelity, trial.examine = event.fidelity, event.examine
        trial.epoch_cost = self.epoch_cost(trial.config, trial.fidelity)
        if variant := self.setup.variant_of(trial.config):
            trial.measures = variant.measures
        self.trials[trial.number] = self.pending[trial.number] = trial
        self.by_stage[trial.stage].append(trial)
        self.committed[trial.stage] += trial.committed * trial.epoch_cost
        if not trial.is_repeat:
            (self.proxies if trial.is_proxy else self.searched).append(trial)

    def _finish_segment(self, event: events.SegmentFinished) -> None:
        self.worker_seconds += event.seconds
        placed = self.placement.gpus if self.placement else 0.0
        self.gpu_seconds += event.seconds * (placed if event.gpus is None else event.gpus)
        self.segments.append((self.seconds, event))
        with self._changing(event.trial) as trial:
            for epoch in event.epochs:
                trial.best_so_far.append(max([epoch.objective, *trial.best_so_far[-1:]]))
                trial.curve.append(epoch)
            short_of_target = event.outcome == "paused" and trial.epochs < trial.target
            trial.state = "waiting" if short_of_target else event.outcome
            trial.key, trial.losses, trial.confusion = event.key, 0, event.confusion
            trial.seconds += event.seconds
            trial.evaluation = None  # weights that were damaged in the store are trained, and then scored, again

    @contextmanager
    def _changing(self, number: int) -> Iterator[Trial]:
        """Keeps the running totals true while a trial changes."""
        trial = self.trials[number]
        committed, spent = trial.committed, trial.spent
        yield trial
        self.committed[trial.stage] += (trial.committed - committed) * trial.epoch_cost
        self.cost += (trial.spent - spent) * trial.epoch_cost
        self.spent += trial.spent - spent
        if trial.is_pending:
            self.pending[number] = trial
        else:
            self.pending.pop(number, None)
