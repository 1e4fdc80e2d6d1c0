"""Each shortcut gives what stock gives, ties included. test_parity.py covers them inside a training."""

import pytest
import torch
import torchvision

from yolotune.training.ultralytics.assignment import assign
from yolotune.training.ultralytics.shortcuts import first_survivors, max_pool

# isort: split
from ultralytics.utils.tal import RotatedTaskAlignedAssigner, TaskAlignedAssigner


def random_boxes(*shape, rotated=False, largest=40):
    centre, size = torch.randint(64, (*shape, 2)).float(), torch.randint(1, largest, (*shape, 2)).float()
    return torch.cat([centre, size, torch.rand(*shape, 1)] if rotated else [centre - size, centre + size], -1)


@pytest.mark.parametrize("kind", [TaskAlignedAssigner, RotatedTaskAlignedAssigner])
@pytest.mark.parametrize("topk2", [None, 1])
def test_assignment_equals_stock(kind, topk2):
    torch.manual_seed(0)
    rotated = kind is RotatedTaskAlignedAssigner
    anchors = torch.cartesian_prod(*[torch.arange(4.0, 64, 8)] * 2)
    assigner, assigned = kind(topk=7, num_classes=3, alpha=0.5, topk2=topk2), 0
    for round_ in range(40):
        present = (torch.rand(3, 6, 1) < round_ / 30).float()
        truths = random_boxes(3, 6, rotated=rotated) * present
        truths[:, 3] = truths[:, 2] * present[:, 3]  # the same object, labelled twice
        boxes = random_boxes(3, 64, rotated=rotated, largest=2 + round_)  # small ones overlap nothing, and so tie
        given = (torch.rand(3, 64, 3), boxes, anchors, torch.randint(3, (3, 6, 1)).float(), truths, present)
        theirs = assigner(*given)
        for ours, expected in zip(assign(assigner, *given), theirs, strict=True):
            assert ours.dtype == expected.dtype
            assert torch.equal(ours, expected)
        assigned += theirs[3].sum()
    assert assigned > 200


@pytest.mark.parametrize("layer", [torch.nn.MaxPool2d(5, 1, 2), torch.nn.MaxPool2d(2, 2, ceil_mode=True)])
def test_pooling_equals_stock_forwards_and_backwards(layer):
    torch.manual_seed(0)
    features = torch.randint(4, (2, 19, 7, 5)).float().requires_grad_()
    ours, theirs = max_pool(layer, features), layer(features)
    weights = torch.randn_like(theirs)
    (our_gradient,), (their_gradient,) = (torch.autograd.grad(each, features, weights) for each in (ours, theirs))
    assert torch.equal(ours, theirs)
    assert torch.equal(our_gradient, their_gradient)
    assert (ours.stride(), our_gradient.stride()) == (theirs.stride(), their_gradient.stride())


@pytest.mark.parametrize("most", [1, 20, 100, 5000])
def test_nms_keeps_the_same_first_boxes(most):
    torch.manual_seed(0)
    boxes, scores = random_boxes(1500), torch.randint(50, (1500,)) / 50
    assert torch.equal(
        first_survivors(boxes, scores, 0.3, most=most)[:most], torchvision.ops.nms(boxes, scores, 0.3)[:most]
    )
