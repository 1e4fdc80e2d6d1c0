import pickle
from fractions import Fraction

import pytest
import torch

from yolotune.training.state import save
from yolotune.training.ultralytics.packing import load_packed, save_packed


@pytest.mark.parametrize("write", [save_packed, save])
def test_values_types_and_layouts_come_back(tmp_path, write):
    turned = torch.rand(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    tensors = [torch.tensor([True]), torch.tensor(7), torch.rand(3).half(), torch.empty(0, 4), turned]
    write({"tensors": tensors, "plain": {3: (0.9, None, float("inf"))}}, tmp_path / "state")
    state = load_packed(tmp_path / "state")
    torch.testing.assert_close(state["tensors"], tensors, rtol=0, atol=0, check_stride=True)
    assert state["plain"] == {3: (0.9, None, float("inf"))}


def test_a_checkpoint_cannot_name_code(tmp_path):
    save_packed({"share": Fraction(1, 3)}, tmp_path / "state")
    with pytest.raises(pickle.UnpicklingError, match="only tensors and plain values"):
        load_packed(tmp_path / "state")
