"""Anchors clustered from the training boxes, a factor of the factorial study in docs/methods.md."""

from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans

from yolotune.training.matches import Array
from yolotune.training.native.networks import Description
from yolotune.training.native.pictures import Labelled

_MOST_BOXES = 20_000
_LEAST_SIDE = 2.0


def anchor_shapes(network: Any, imgsz: int) -> list[Array]:
    """For each level of a detector, its anchors' widths and heights in pixels."""
    generator = getattr(network, "rpn", network).anchor_generator
    if hasattr(generator, "cell_anchors"):
        return [(cells[:, 2:] - cells[:, :2]).numpy() for cells in generator.cell_anchors]
    return [pairs.numpy() * imgsz for pairs in generator._wh_pairs]


def cluster_anchors(stock: list[Array], labels: list[Labelled], description: Description) -> list[list[list[float]]]:
    """As many as `stock` has on each level, so that pretrained heads still fit.

    Each box goes to the level whose stock anchors are nearest in size, and k-means runs on each level's boxes, in
    logarithms, where equal ratios are equal distances. Sharing one clustering out by size would put small anchors
    on coarse levels, where they meet few objects. A level with too few boxes keeps stock anchors for the rest.
    """
    stretched = description["fit"] == "stretch"
    sides = [
        (each.boxes[:, 2:] - each.boxes[:, :2]) * (1 if stretched else np.array(each.size) / max(each.size))
        for each in labels
    ]
    boxes = np.log(np.maximum(np.concatenate(sides) * description["imgsz"], _LEAST_SIDE).round(1), dtype=np.float64)
    boxes = np.random.default_rng(0).permutation(boxes)[:_MOST_BOXES]
    distances = np.stack([np.abs(boxes.mean(axis=1) - np.log(level).mean()) for level in stock])
    levels = []
    for shapes, distance in zip(stock, distances, strict=True):
        own = boxes[distance == distances.min(axis=0)]
        centres = np.unique(own, axis=0)
        if len(centres) > len(shapes):
            centres = kmeans(own, len(shapes), iter=5, seed=0)[0]
        centres = np.exp(centres[np.argsort(centres.sum(axis=1))])
        levels.append(np.concatenate([centres, shapes[len(centres) :]]).round(1).tolist())
    return levels
