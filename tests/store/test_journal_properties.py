from random import Random

import pytest

from tests.disturbed import DisturbedJob
from tests.fuzzing import rounds
from tests.simulated import fold
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob
from yolotune.store.journal import SupersededError


def events_of(random):
    job = DisturbedJob(random, random.choice([1, 4]), random.choice(["asha", "hyperband", "de-mfo-bo"]), budget=5)
    list(job.steps())
    return job.events


def state(history):
    return {name: value for name, value in vars(history).items() if name not in ("by_stage", "committed")} | {
        "committed": {stage: epochs for stage, epochs in history.committed.items() if epochs}
    }


@rounds(6, 60)
def test_any_batching_read_at_any_moments_gives_the_fold_and_its_totals_add_up(seeds, tmp_path):
    for seed in seeds:
        random, stored = Random(seed), StoredJob(FolderStore(tmp_path), str(seed))
        events, writer, reader = events_of(random), stored.journal(), stored.journal()
        written, followed = 0, None
        while batch := events[written : written + random.randint(1, 20)]:
            writer.append(batch, 0.0)
            written += len(batch)
            if random.random() < 0.5:
                followed = reader.read(followed)
                trials = followed.trials.values()
                assert state(followed) == state(fold(events[:written]))
                assert followed.spent == sum(trial.spent for trial in trials)
                assert set(followed.pending) == {trial.number for trial in trials if trial.is_pending}
                assert sum(followed.committed.values()) == pytest.approx(
                    sum(t.committed * t.epoch_cost for t in trials)
                )
        assert state(stored.journal().read()) == state(fold(events))


@rounds(6, 60)
def test_of_rival_drivers_only_one_that_has_read_everything_can_write(seeds, tmp_path):
    for seed in seeds:
        random, stored = Random(seed), StoredJob(FolderStore(tmp_path), str(seed))
        events, acknowledged = events_of(random)[:30], []
        journals, histories, seen = [stored.journal() for _ in range(3)], [None] * 3, [0] * 3
        while len(acknowledged) < len(events):
            driver = random.randrange(3)
            if random.random() < 0.4:
                histories[driver], seen[driver] = journals[driver].read(histories[driver]), len(acknowledged)
            elif seen[driver] < len(acknowledged):
                with pytest.raises(SupersededError):  # even with the very event that its rival wrote there
                    journals[driver].append([events[seen[driver]]], 0.0)
            else:
                journals[driver].append([events[seen[driver]]], 0.0)
                acknowledged.append(events[seen[driver]])
                histories[driver], seen[driver] = fold(acknowledged), len(acknowledged)
        assert [event for batch in stored.journal().batches() for event in batch.events] == acknowledged
