"""A trial's state as two tensors. It has thousands, and torch's own saving and loading are slow for each."""

import io
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch

from yolotune.training.state import State, load, save

_ALIGNMENT = 8  # of the widest element
_Place = tuple[int, str, tuple[int, ...], tuple[int, ...]]
"""A tensor's first byte, type, shape and strides."""


def save_packed(state: State, path: Path) -> None:
    packer = _Packer(outline := io.BytesIO())
    packer.dump(state)
    data = torch.zeros(packer.end, dtype=torch.uint8)
    for tensor, place in packer.tensors:
        _view(data, place).copy_(tensor.detach())
    save({"outline": torch.frombuffer(bytearray(outline.getvalue()), dtype=torch.uint8), "data": data}, path)


def load_packed(path: Path) -> State:
    """Also reads a state that was saved as it is."""
    saved = load(path)
    return dict(_Unpacker(saved["outline"], saved["data"]).load()) if "outline" in saved else saved


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.tensors: list[tuple[torch.Tensor, _Place]] = []
        self.end = 0

    def persistent_id(self, value: object) -> _Place | None:
        if not isinstance(value, torch.Tensor):
            return None
        # A fused optimizer needs its state laid out as its parameters are, which on a GPU is with the channels last.
        strides = (value if value.is_contiguous() else torch.empty_like(value)).stride()
        place = (self.end, str(value.dtype).removeprefix("torch."), tuple(value.shape), strides)
        self.tensors.append((value, place))
        self.end += -(-value.nbytes // _ALIGNMENT) * _ALIGNMENT
        return place


class _Unpacker(pickle.Unpickler):
    def __init__(self, outline: torch.Tensor, data: torch.Tensor) -> None:
        super().__init__(io.BytesIO(outline.numpy().tobytes()))
        self._data = data

    def find_class(self, module: str, name: str) -> type:
        if (module, name) != ("collections", "OrderedDict"):
            raise pickle.UnpicklingError(f"A checkpoint may hold only tensors and plain values, not {module}.{name}.")
        return OrderedDict

    def persistent_load(self, place: Any) -> torch.Tensor:
        return _view(self._data, place).clone()


def _view(data: torch.Tensor, place: _Place) -> torch.Tensor:
    start, name, shape, strides = place
    dtype = getattr(torch, name)
    return data.view(dtype).as_strided(shape, strides, start // dtype.itemsize)
