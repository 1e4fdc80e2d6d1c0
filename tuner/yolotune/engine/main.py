"""The driver's process, started by `yolotune run` or as a Ray job. What it has to say goes into the job's status."""

import argparse
import os
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from yolotune.domain.errors import InputError, JobError
from yolotune.domain.events import JobFailed
from yolotune.domain.launch import Launch
from yolotune.engine.embedded import embedded_environment, end_with_parent, leave, restore_home
from yolotune.engine.imports import lasting_objects
from yolotune.engine.session import Session, log
from yolotune.report.files import store_report
from yolotune.store.address import open_store
from yolotune.store.jobs import StoredJob
from yolotune.store.journal import SupersededError
from yolotune.store.protocol import StoreError


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("store")
    parser.add_argument("job_id")
    parser.add_argument("--attempt", type=int, default=0)
    parser.add_argument("--ray-address", help="without it, Ray is started here")
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("--scratch", type=Path, help="our temporary folder; with it, we end when standard input does")
    arguments = parser.parse_args()
    started = time.monotonic() - (time.time() - psutil.Process().create_time())

    scratch: Path | None = arguments.scratch
    if scratch:
        os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
        threading.Thread(target=end_with_parent, args=[scratch], daemon=True).start()
        if not arguments.ray_address:
            os.environ.update(embedded_environment(scratch))
    elif not arguments.ray_address:
        parser.error("give --ray-address or --scratch")
    restore_home()

    session = Session(StoredJob(open_store(arguments.store), arguments.job_id), arguments.attempt, started)
    with suppress(SupersededError):  # the status is now our successor's to write
        _drive(session, arguments.ray_address, arguments.dry_run)
    if scratch:
        leave(scratch)


def _drive(session: Session, ray_address: str | None, dry_run: bool) -> None:
    with lasting_objects():
        from yolotune.engine.driver import Driver, StoppedError  # Ray reads its environment as it is imported

    try:
        session.read_journal()
        launch = session.stored.read(Launch)
        assert launch, "whoever starts a driver stores the launch first"
        Driver(session, launch).run(ray_address, dry_run)
    except StoppedError:
        session.publish(state="stopped", activity="paused", demand=0, held=0)
    except InputError as error:
        log.error("%s", error)
        session.publish(state="failed", activity="refused", error=str(error), bad_input=True, demand=0, held=0)
    except (SupersededError, StoreError):  # nothing more can be written, and a new driver can carry on
        raise
    except Exception as error:
        log.exception("The job failed.")
        _fail(session, str(error) if isinstance(error, JobError) else f"{type(error).__name__}: {error}")
    else:
        session.publish(state="succeeded", activity="planned" if dry_run else "finished", demand=0, held=0)


def _fail(session: Session, cause: str) -> None:
    if session.history and session.has_taken_over:
        session.record(JobFailed(cause=cause))
        session.commit()
        store_report(session.stored, session.history)
    session.publish(state="failed", activity="failed", error=cause, demand=0, held=0)


if __name__ == "__main__":
    main()
