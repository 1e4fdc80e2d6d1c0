"""One process of a data-parallel trial. `Ranks` starts it, with the number of a socket to talk over."""

import os
import signal
import sys
import threading
import traceback
from datetime import timedelta
from multiprocessing.connection import Connection

from yolotune.domain.measurements import Epoch

_PATIENCE = timedelta(hours=3)  # as stock's: one rank may wait while another reads the whole dataset


def _end_with_parent() -> None:
    """Standard input closes however the worker ends. The main thread may by then be waiting for another rank."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    worker = Connection(int(sys.argv[1]))

    def on_epoch(epoch: Epoch) -> bool:
        worker.send(epoch)
        return bool(worker.recv())

    from yolotune.training.ultralytics.trainer import UltralyticsTrainer

    # isort: split
    import torch

    try:
        meeting, job, options = worker.recv()
        rank, ranks, device = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), options.pop("device")
        if device.type == "cuda":
            torch.cuda.set_device(device := torch.device("cuda", rank))
        backend = "nccl" if device.type == "cuda" else "gloo"
        torch.distributed.init_process_group(backend, meeting, _PATIENCE, world_size=ranks, rank=rank)
        trainer = UltralyticsTrainer(*job, device=device, **options)
        while True:
            run, rehearsal = worker.recv()
            worker.send(trainer.train(run, on_epoch, rehearsal=rehearsal))
    except Exception:
        worker.send(RuntimeError(traceback.format_exc()))


if __name__ == "__main__":
    main()
