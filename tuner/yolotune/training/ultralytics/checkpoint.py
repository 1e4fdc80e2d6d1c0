"""What a paused trial leaves behind, and the weights that a finished one exports."""

import random
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from ultralytics.utils import torch_utils
from ultralytics.utils.torch_utils import unwrap_model

from yolotune.training.state import State
from yolotune.training.ultralytics.collective import from_all, rank


def capture(trainer: Any) -> State:
    """Everything that the next epoch depends on. The schedule and the loader's order follow from the epoch.

    Every rank must call this. They differ in their draws, and in BatchNorm's statistics, which training never reads.
    """
    model = unwrap_model(trainer.model)
    first, *others = from_all(_draws(trainer))
    return first | {
        "other_ranks": others,
        "epochs_done": trainer.epoch + 1,
        "model": model.state_dict(),
        "ema": trainer.ema.ema.state_dict(),
        "ema_updates": trainer.ema.updates,
        "optimizer": trainer.optimizer.state_dict(),
        "scaler": trainer.scaler.state_dict(),
        "gradients": [parameter.grad for parameter in model.parameters()],  # accumulated, not yet applied
        "batches_since_step": trainer.batches_since_step,
        "stopper": vars(trainer.stopper),
        "best": trainer.best_epoch,
        "losses": trainer.losses,
    }


def _draws(trainer: Any) -> State:
    version, words, gauss = random.getstate()
    _, keys, *position = np.random.get_state()
    return {
        "mosaic_buffer": getattr(trainer.train_loader.dataset, "buffer", None),
        "python_random": [version, torch.tensor(words), gauss],  # as tensors, which load faster than lists
        "numpy_random": [torch.tensor(np.asarray(keys, dtype=np.int64)), *position],
        "torch_random": torch.get_rng_state(),
        "cuda_random": torch.cuda.get_rng_state() if trainer.device.type == "cuda" else None,
    }


def restore(trainer: Any, state: State) -> None:
    model = unwrap_model(trainer.model)
    model.load_state_dict(state["model"])
    trainer.ema.ema.load_state_dict(state["ema"])
    trainer.ema.updates = state["ema_updates"]
    load_optimizer(trainer.optimizer, state["optimizer"])
    if state["scaler"]:
        trainer.scaler.load_state_dict(state["scaler"])
    for parameter, gradient in zip(model.parameters(), state["gradients"], strict=True):
        parameter.grad = None if gradient is None else torch.empty_like(parameter).copy_(gradient)
    trainer.batches_since_step = state["batches_since_step"]
    vars(trainer.stopper).update(state["stopper"])
    trainer.best_epoch = state["best"]
    trainer.losses = state.get("losses", [])
    model.criterion = model.init_criterion()
    for _ in range(state["epochs_done"] if hasattr(model.criterion, "update") else 0):
        model.criterion.update()  # YOLO26 shifts weight between its two heads every epoch
    if rank() < len(draws := [state, *state.get("other_ranks", [])]):  # a job can go on with more GPUs than it had
        _restore_draws(trainer, draws[rank()])


def load_optimizer(optimizer: torch.optim.Optimizer, state: State) -> None:
    """It may have paused on another kind of device. A GPU's fused step refuses moments laid out as on a CPU."""
    for saved, group in zip(state["param_groups"], optimizer.param_groups, strict=True):
        saved.update({kernel: group[kernel] for kernel in ("fused", "foreach") if kernel in group})
    optimizer.load_state_dict(state)
    for parameter, kept in optimizer.state.items():
        for name, moment in kept.items():
            if torch.is_tensor(moment) and moment.shape == parameter.shape and moment.stride() != parameter.stride():
                kept[name] = torch.empty_like(parameter).copy_(moment)


def _restore_draws(trainer: Any, state: State) -> None:
    if state["mosaic_buffer"] is not None:
        trainer.train_loader.dataset.set_buffer(state["mosaic_buffer"])
    version, words, gauss = state["python_random"]
    random.setstate((version, tuple(words.tolist()), gauss))
    keys, position, has_gauss, gauss = state["numpy_random"]
    np.random.set_state(("MT19937", keys.numpy().astype(np.uint32), position, has_gauss, gauss))
    torch.set_rng_state(state["torch_random"])
    if state["cuda_random"] is not None and trainer.device.type == "cuda":
        torch.cuda.set_rng_state(state["cuda_random"])


def export(trainer: Any, path: Path) -> None:
    """The best epoch, as stock leaves it in best.pt, less any path of this machine. It uses up the trainer's EMA."""
    model = trainer.ema.ema.cpu().to(memory_format=torch.contiguous_format)
    model.load_state_dict(trainer.best_epoch["weights"])
    for tensor in model.half().state_dict().values():
        tensor.nan_to_num_()  # what overflows half precision
    arguments = vars(trainer.args) | {"data": None, "name": None, "device": None}
    del arguments["save_dir"]
    model.args, model.pt_path = arguments, None
    if "yaml_file" in model.yaml:
        model.yaml["yaml_file"] = Path(model.yaml["yaml_file"]).name
    unstripped = {"model": model, "train_args": arguments, "train_metrics": trainer.best_epoch["metrics"]}
    unstripped["additions"] = trainer.added
    path.parent.mkdir(parents=True, exist_ok=True)
    with patch.object(torch_utils, "torch_load", lambda *_, **__: unstripped):  # spares writing it and reading it back
        torch_utils.strip_optimizer(path)
