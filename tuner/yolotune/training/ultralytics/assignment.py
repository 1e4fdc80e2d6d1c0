"""Stock's task-aligned assignment, worked out only for the anchors that lie inside an object.

Stock pads every picture to the most objects in the batch, and makes a dozen passes over pictures x objects x anchors.
"""

from typing import Any

import torch
from torch import Tensor


def assign(
    assigner: Any, scores: Tensor, boxes: Tensor, anchors: Tensor, labels: Tensor, truths: Tensor, present: Tensor
) -> tuple[Tensor, ...]:
    """Takes and gives what the stock assigner's `_forward` does, bit for bit."""
    pictures, count = scores.shape[:2]
    picture_of, place_of = present[..., 0].nonzero(as_tuple=True)
    objects = len(picture_of)
    every = (picture_of, place_of)
    inside = assigner.select_candidates_in_gts(anchors, truths[every][None], present[every][None])[0]
    row, anchor = inside.nonzero(as_tuple=True)
    picture, place = picture_of[row], place_of[row]
    overlap = assigner.pair_overlaps((picture, place, anchor), truths, boxes)
    score = scores[picture, anchor, labels[picture, place, 0].long()]

    # Rows stay whole, because topk's choice among equal values depends on all of a row. The last stands for padding.
    fitness, overlaps = scores.new_zeros(objects + 1, count), boxes.new_zeros(objects + 1, count)
    fitness[row, anchor], overlaps[row, anchor] = score.pow(assigner.alpha) * overlap.pow(assigner.beta), overlap
    wanted = fitness[:objects].topk(assigner.topk).indices
    claimant, rank = inside.gather(1, wanted).nonzero(as_tuple=True)
    claimed = picture_of[claimant] * count + wanted[claimant, rank]
    claims = claimed.bincount(minlength=pictures * count)
    owner = torch.zeros_like(claims).scatter_(0, claimed, place_of[claimant])
    owner = torch.where(claims > 1, _most_overlapped(picture * count + anchor, place, overlap, len(claims)), owner)

    row_of = torch.full(present.shape[:2], objects).index_put_(every, torch.arange(objects))
    taken = claims.nonzero()[:, 0]
    row, anchor = row_of[taken // count, owner[taken]], taken % count
    if assigner.topk2 != assigner.topk:
        owned = torch.zeros_like(fitness).index_put_((row, anchor), fitness[row, anchor])
        kept = (owned.topk(assigner.topk2).indices[row] == anchor[:, None]).any(1)
        taken, row, anchor = taken[kept], row[kept], anchor[kept]

    def best_of_object(values: Tensor) -> Tensor:
        return values.new_zeros(objects + 1).scatter_reduce_(0, row, values, "amax")[row]

    def spread(values: Tensor) -> Tensor:
        return values.new_zeros(pictures * count).index_put_((taken,), values).view(pictures, count)

    fit = fitness[row, anchor]
    weight = fit * best_of_object(overlaps[row, anchor]) / (best_of_object(fit) + assigner.eps)
    owner, foreground = spread(owner[taken]), spread(torch.ones_like(taken, dtype=torch.bool))
    target_labels, target_boxes, one_hot = assigner.get_targets(labels, truths, owner, foreground)
    return target_labels, target_boxes, one_hot * spread(weight)[..., None], foreground, owner


def _most_overlapped(cell: Tensor, place: Tensor, overlap: Tensor, cells: int) -> Tensor:
    """For each anchor of each picture, the first object that its box overlaps most; the first of all if none."""
    most = overlap.new_zeros(cells).scatter_reduce_(0, cell, overlap, "amax")
    leads = (overlap == most[cell]) & (overlap > 0)
    return place.new_zeros(cells).scatter_reduce_(0, cell[leads], place[leads], "amin", include_self=False)
