"""What a driver is told: the job to run, and how much of the cluster it may use."""

from yolotune.domain.job import Job
from yolotune.domain.record import Record


class Launch(Record):
    """Stored before the driver starts. A larger `job.budget` than the journal's extends the job."""

    job: Job
    data_key: str | None = None
    """The dataset's archive in the store. Without one, `job.data` is read on the driver's machine."""
    model_key: str | None = None
    """The user's model file in the store; the key ends in the file's name. Without one, `job.model` is opened."""
    further_keys: dict[str, str] = {}
    """As `data_key`, for each of `job.further_data`."""


class Control(Record):
    """The driver reads this twice a second. Trials that it rules out pause at the end of their epoch."""

    workers: int | None = None
    """The most that the job may hold; at 0 it frees them all and waits. None leaves it to the hardware."""
    max_gpus: float | None = None
    """The owner's quota, which bounds the room that a trial short of memory is given."""
    stop: bool = False
    """Pause every trial, then exit."""
