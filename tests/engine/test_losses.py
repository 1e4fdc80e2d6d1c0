from yolotune.engine.losses import TRIES, Loss, Losses
from yolotune.engine.mailbox import Report

CRASH = Loss("death", "The worker may have been killed by the OOM killer due to high memory usage, or by SIGSEGV.")


def report(memory_kills=0):
    return Report(epoch=0, best=None, node="left", memory_kills=memory_kills)


def verdicts(losses, trial, loss, memory_kills=(0,) * TRIES):
    found = []
    for last in map(report, memory_kills):
        losses.hear(last, None)
        found.append(losses.judge(trial, loss, last, workers=1))
    return found


def under_way():
    losses = Losses(least_patience=900, longest_epoch=0)
    losses.finished(1, epoch_seconds=2)
    return losses


def test_a_trial_that_crashes_is_dropped_but_a_second_in_a_row_fails_the_job():
    losses = under_way()
    assert verdicts(losses, 2, CRASH) == ["retry", "retry", "retry", "drop"]
    assert verdicts(losses, 3, CRASH)[-1] == "fail"


def test_only_a_kill_by_the_kernel_or_by_ray_is_lack_of_memory():
    assert verdicts(under_way(), 2, CRASH, memory_kills=(5, 6, 7, 8))[-1] == "out_of_memory"
    assert verdicts(under_way(), 2, CRASH, memory_kills=(5, 5, 5, 5))[-1] == "drop"
    by_ray = Loss("death", "1 worker(s) were killed due to the node running low on memory.")
    assert verdicts(under_way(), 2, by_ray)[-1] == "out_of_memory"


def test_a_failing_store_is_never_blamed_on_the_trial():
    assert verdicts(under_way(), 2, Loss("setback", "S3 is down."))[-1] == "fail"


def test_the_idle_workers_of_a_dead_node_do_not_count_against_a_trial():
    losses = under_way()
    found = [losses.judge(2, CRASH, None, workers=8) for _ in range(20)]
    assert set(found[:8]) == {"retry"} and found[-1] == "fail" and losses.count(2) == 0


def test_patience_follows_the_slowest_epoch_and_grows_for_a_trial_taken_for_hung():
    losses = Losses(least_patience=900, longest_epoch=0)
    assert losses.patience(1) == 6 * 3600
    losses.finished(1, epoch_seconds=2)
    assert losses.patience(2) == 900
    losses.finished(1, epoch_seconds=600)
    losses.judge(2, Loss("hang", ""), report(), workers=1)
    assert (losses.patience(2), losses.patience(3)) == (18_000, 6000)
