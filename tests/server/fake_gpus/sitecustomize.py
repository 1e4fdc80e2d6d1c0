"""On the PYTHONPATH of test nodes, whose GPUs exist only in Ray's books: a worker given one trains on the CPU."""

import sys
import time

import wrapt


@wrapt.when_imported("yolotune.training.device")
def _use_the_cpu(device):
    device.open_device = lambda _gpu: device.torch.device("cpu")


@wrapt.when_imported("yolotune.training.ultralytics.trainer")
def _slow_down(trainer):
    train = trainer.UltralyticsTrainer.train

    def train_slowly(self, run, on_epoch):
        """So that on a fast machine too, a job lasts long enough to be disturbed."""
        assert sys.modules["ultralytics.utils"].SAFE_LOAD, "a worker of the service would unpickle anything"
        return train(self, run, lambda epoch: time.sleep(0.25) or on_epoch(epoch))

    trainer.UltralyticsTrainer.train = train_slowly
