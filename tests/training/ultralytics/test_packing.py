import pickle
from fractions import Fraction

import pytest
import torch

from yolotune.training.state import save
from yolotune.training.ultralytics.checkpoint import load_optimizer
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


def test_moments_from_a_cpu_take_the_layout_that_a_gpu_has():
    plain = torch.nn.Parameter(torch.rand(2, 3, 4, 5))
    turned = torch.nn.Parameter(plain.detach().contiguous(memory_format=torch.channels_last))
    paused, going_on = torch.optim.AdamW([plain]), torch.optim.AdamW([turned], fused=True)
    plain.grad = torch.rand_like(plain)
    paused.step()
    load_optimizer(going_on, paused.state_dict())
    assert going_on.param_groups[0]["fused"]
    assert going_on.state[turned]["exp_avg"].stride() == turned.stride()
    assert torch.equal(going_on.state[turned]["exp_avg"], paused.state[plain]["exp_avg"])
