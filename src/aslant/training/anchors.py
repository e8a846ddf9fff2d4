"""Anchors by k-means on the widths and heights of boxes, with 1 - IoU as the distance."""

from typing import Any

import numpy as np

from aslant.arrays import Floats

_MOST_BOXES = 20_000  # more only take longer
_MOST_ROUNDS = 300


def upright_sides(boxes: Floats) -> Floats:
    """The width and height of the upright box round each."""
    cos, sin = np.abs(np.cos(boxes[:, 4:])), np.abs(np.sin(boxes[:, 4:]))
    return boxes[:, 2:4] * cos + boxes[:, 3:1:-1] * sin


def anchor_sides(boxes: Floats, upright: bool) -> Floats:
    return upright_sides(boxes) if upright else boxes[:, 2:4]


def shape_iou(sides: Any, anchors: Any) -> Any:
    """(N, K): of (N, 2) and (K, 2) or (N, K, 2) boxes with one centre, in NumPy or in torch."""
    width, height, widths, heights = sides[:, :1], sides[:, 1:], anchors[..., 0], anchors[..., 1]
    shared = width.clip(max=widths) * height.clip(max=heights)
    return shared / (width * height + widths * heights - shared)


def mean_best_iou(sides: Floats, anchors: Floats) -> float:
    return float(shape_iou(sides, anchors).max(1).mean())


def cluster(sides: Floats, count: int, method: str = "kmeans++", seed: int = 0) -> Floats:
    """(count, 2) anchors, smallest first. Plain k-means starts from boxes drawn evenly."""
    rng = np.random.default_rng(seed)
    sides = rng.permutation(sides)[:_MOST_BOXES]
    anchors = sides[np.arange(count) % len(sides)]
    for number in range(1, count) if method == "kmeans++" else ():
        odds = (1 - shape_iou(sides, anchors[:number]).max(1)) ** 2 + 1e-12
        anchors[number] = sides[rng.choice(len(sides), p=odds / odds.sum())]
    for _ in range(_MOST_ROUNDS):
        nearest = shape_iou(sides, anchors).argmax(1)
        members = np.bincount(nearest, minlength=count)[:, None]
        sums = np.stack([np.bincount(nearest, side, count) for side in sides.T], 1)
        before, anchors = anchors, np.where(members > 0, sums / members.clip(1), anchors)
        if np.array_equal(before, anchors):
            break
    return anchors[np.argsort(anchors.prod(1))].round(1).clip(1, 10_000)
