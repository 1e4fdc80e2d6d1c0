"""Saving and loading a trial's state."""

from pathlib import Path
from typing import Any

import torch

State = dict[str, Any]
"""Tensors and plain values only, so that it loads without running pickled code."""


def save(state: State, path: Path) -> None:
    """Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:  # given a name, torch would write it into the archive
        torch.save(state, file)
    partial.replace(path)


def load(path: Path) -> State:
    return dict(torch.load(path, map_location="cpu", weights_only=True))
