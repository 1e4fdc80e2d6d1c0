"""On the PYTHONPATH of test nodes, whose GPUs exist only in Ray's books: a worker given one trains on the CPU."""

import wrapt


@wrapt.when_imported("yolotune.training.ultralytics.trainer")
def _use_the_cpu(trainer):
    trainer._open_gpu = lambda: trainer.torch.device("cpu")
