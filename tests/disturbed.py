"""A simulated job on a bad day: workers die, drivers are replaced, trials are pre-empted, diverge or lose patience."""

from tests.simulated import METHODS, fold, opening
from yolotune.domain import events
from yolotune.domain.measurements import Epoch, Evaluation
from yolotune.search.scheduler import next_work


class DisturbedJob:
    def __init__(self, random, workers, recipe, **settings):
        self._random, self._workers, self._running = random, workers, []
        self.events = opening(workers, recipe=recipe, **settings | ({"space": None} if recipe in METHODS else {}))
        self.history = fold(self.events)

    def record(self, event):
        self.history.apply(event)
        self.events.append(event)

    def steps(self):
        """Yields after each thing that befalls a worker, until the job is done."""
        while True:
            while len(self._running) < self._workers and (work := self._next()):
                self._running.append(work)
            if not self._running:
                return
            self.record(self._end(self._running.pop(self._random.randrange(len(self._running)))))
            yield

    def _next(self):
        scoring = [work.trial.number for work in self._running if work.score]
        return next_work(self.history, self.record, self._workers, scoring)

    def _end(self, work):
        random, trial, luck = self._random, work.trial, self._random.random()
        if luck < 0.03:
            self._running.clear()
            return events.DriverStarted(placement=self.history.placement)
        if luck < 0.08:
            return events.SegmentLost(trial=trial.number, cause="It was killed.")
        if work.score:
            return events.TrialScored(trial=trial.number, evaluation=Evaluation(objective=0, metrics={}, resamples=[]))
        last, full = trial.target, trial.fidelity.schedule or self.history.setup.epochs
        if luck < 0.3:
            last = random.randint(trial.epochs + 1, last)
        outcome = "completed" if last == full or luck < 0.12 else "paused"
        if 0.24 < luck < 0.3 and self.history.leader() and self.history.leader() is not trial and not trial.is_repeat:
            last, outcome = last - 1, random.choice(["diverged", "out_of_memory"])
        epochs = [
            Epoch(epoch=number, objective=round(random.random(), 1), train_loss=1 / number, val_loss=random.random())
            for number in range(trial.epochs + 1, last + 1)
        ]
        return events.SegmentFinished(trial=trial.number, outcome=outcome, epochs=epochs, seconds=len(epochs))
