"""What can be done to a running job. Each fault returns whether it found its mark."""

import time
from contextlib import suppress

import psutil

from tests.processes import is_alive


def kill_api(job):
    with job.lab.hardware:
        job.lab.api.kill()
        job.lab.api.start()
    return True


def kill_driver(job):
    return _kill(job.drivers())


def kill_worker(job):
    return _kill(job.pick(job.workers()))


def kill_mailboxes(job):
    return _kill(job.lab.processes("ray::Mailbox"))


def kill_node(job):
    with job.lab.hardware:
        nodes = [raylet for raylet in job.lab.raylets if set(_children(raylet)) & set(job.workers())]
        if landed := _kill(job.pick(nodes)):
            job.lab.add_node()
    return landed


def kill_head(job):
    """Ray's own record of the cluster goes, and the other nodes are left to find that out."""
    with job.lab.hardware:
        job.lab.processes()
        landed = _kill([job.lab.ray.head, *job.lab.processes("gcs_server")])
        job.lab.start_ray()
    return landed


def wake_driver(job):
    """Ray is made to report it dead while it sleeps. It wakes once its successor is at work, or has finished."""
    if not (drivers := job.drivers()):
        return False
    sleeper, attempt = drivers[0], job.status().attempt
    with suppress(psutil.Error):
        sleeper.suspend()
        supervisor = sleeper.parent()
        _kill([*(each for each in supervisor.children() if each != sleeper), supervisor])  # one would end the driver
        after_the_end = job.random.random() < 0.5
        job.follow(lambda status: not after_the_end and status.attempt > attempt and status.progress)
        sleeper.resume()
        return True
    return False


def s3_times_out(job):
    return _mistreat(job, "hold", "PUT", 1)


def s3_fails(job):
    return _mistreat(job, "refuse", "(GET|HEAD|PUT|POST|DELETE)", job.random.randint(5, 40))


def s3_does_not_answer(job):
    return _mistreat(job, "mute", "(PUT|POST|DELETE)", job.random.randint(2, 8))


def fill_disk(job):
    with job.lab.hardware:
        filling = job.lab.disk / "filling"
        job.round.may_fail = True
        with suppress(OSError), filling.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**22))
        time.sleep(job.random.uniform(3, 30))
        filling.unlink()
    return True


def truncate_checkpoints(job):
    """All but those that belong to no segment yet, which the driver might delete in the meantime."""
    store = job.lab.store
    keys = job.follow(lambda _: [trial.key for trial in job.history().trials.values() if trial.key]) or []
    for key in keys:
        with suppress(LookupError):
            data = store.read(key)
            store.write(key, data[: job.random.choice([0, len(data) // 2])])
    return bool(keys)


def hang_trial(job):
    (mark := job.marks / "hang").touch()
    return job.follow(lambda _: not mark.exists())


def freeze_worker(job):
    for worker in job.pick(job.workers()):
        with suppress(psutil.Error):
            worker.suspend()
            return True
    return False


FAULTS = [
    kill_api,
    kill_driver,
    kill_worker,
    kill_mailboxes,
    kill_node,
    kill_head,
    wake_driver,
    s3_times_out,
    s3_fails,
    s3_does_not_answer,
    fill_disk,
    truncate_checkpoints,
    hang_trial,
    freeze_worker,
]


def _mistreat(job, how, methods, times):
    part = job.random.choice(["journal", "checkpoints", ""])
    pattern = f"^{methods} .*{job.id}/{part}"
    job.lab.proxy.mistreat(pattern, how, times)
    return job.follow(lambda _: job.lab.proxy.left(pattern) < times)


def _children(process):
    with suppress(psutil.Error):
        return process.children()
    return []


def _kill(processes):
    alive = [process for process in processes if is_alive(process)]
    for process in alive:
        with suppress(psutil.Error):
            process.kill()
    return bool(alive)
