"""Which predictions answer for which object.

Each object looks only at the 5x5 cells round its centre on each level, so the cost follows the
number of objects. Shapes depend on that number alone, and nothing is read back from the device.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from aslant.geometry import paired_iou
from aslant.models.coding import Coder, turned
from aslant.models.network import Predictions
from aslant.training.anchors import shape_iou
from aslant.training.batches import Targets

_WINDOW = 5
_NARROWEST = 12.0  # a side is widened to this, which always takes in a cell of stride 8
_TINY = 1e-30


class Nearby(NamedTuple):
    """For M objects, the K priors round each."""

    rows: Tensor  # (M, K), into the predictions of all images
    priors: Tensor  # (M, K, 7)
    strides: Tensor  # (K,)
    offsets: Tensor  # (M, K, 2): from the object's centre to the cell's, in strides
    visible: Tensor  # (M, K): on the grid, and in the object's piece of the mosaic
    inside: Tensor  # (M, K): visible, and in the object


class Bids(NamedTuple):
    """What an assigner makes of the priors nearby."""

    ranks: Tensor  # zero for a prior that will not do
    claims: Tensor  # of objects that want one prior, the highest claim wins
    unsure: Tensor  # not to be counted as background
    most: int  # priors for one object
    soft: bool = False  # whether the target score follows the rank and the claim


class Matches(NamedTuple):
    """Pairs of an object and a prediction. Those with a score of zero only fill the shape."""

    objects: Tensor
    rows: Tensor
    scores: Tensor
    counted: Tensor  # (N * P,): 0 for a prediction whose score does not matter, else 1


def _nearby(found: Predictions, targets: Targets, anchors: int) -> Nearby:
    taps = torch.arange(_WINDOW**2 * anchors, device=found.logits.device)
    cells = taps // anchors
    steps = torch.stack([cells % _WINDOW, cells // _WINDOW], 1) - _WINDOW // 2
    boxes, low, high = (
        targets.boxes[:, None],
        targets.bounds[:, None, :2],
        targets.bounds[:, None, 2:],
    )
    middle = boxes[..., :2].clamp(low, high)
    rows, centres, on_grid, strides, start = [], [], [], [], 0
    for stride, height, width in found.levels:
        places = (middle / stride).floor() + steps
        x, y = places.long().unbind(2)
        column, row = x.clamp(0, width - 1), y.clamp(0, height - 1)
        rows.append(start + (row * width + column) * anchors + taps % anchors)
        centres.append((places + 0.5) * stride)
        on_grid.append((column == x) & (row == y))
        strides.append(torch.full_like(taps, stride))
        start += height * width * anchors
    flat, points, sizes = torch.cat(rows, 1), torch.cat(centres, 1), torch.cat(strides)
    flat = flat + targets.images[:, None] * start
    half = sizes[:, None] / 2
    visible = torch.cat(on_grid, 1) & ((points + half > low) & (points - half < high)).all(2)
    visible &= (high > low).all(2)
    away = points - boxes[..., :2]
    within = (turned(away, -boxes[..., 4]).abs() <= boxes[..., 2:4].clamp(min=_NARROWEST) / 2).all(
        2
    )
    priors = found.priors[targets.images[:, None], flat % start]
    return Nearby(flat, priors, sizes, away / sizes[:, None], visible, visible & within)


def _predicted_iou(found: Predictions, near: Nearby, targets: Targets, coder: Coder) -> Tensor:
    boxes = coder.boxes(found.terms.flatten(0, 1)[near.rows], near.priors)
    return _iou(boxes, targets)


def _iou(boxes: Tensor, targets: Targets) -> Tensor:
    finite = boxes.nan_to_num(0, 0, 0)  # a diverged network is for the loss to report
    return paired_iou(finite, targets.boxes[:, None], double=False)


def _or_best(enough: Tensor, values: Tensor) -> Tensor:
    """`values` where they are enough, and each object's best in any case."""
    return values * (enough | (values >= 0.999 * values.amax(1, keepdim=True)))


def _aligned(found: Predictions, near: Nearby, targets: Targets, coder: Coder) -> Bids:
    """By how well each already scores and fits the object."""
    iou = _predicted_iou(found, near, targets, coder).clamp(min=1e-3)
    scores = found.logits.flatten(0, 1)[near.rows, targets.classes[:, None]].sigmoid()
    ranks = scores.clamp(min=1e-9).sqrt() * iou**4 * near.inside
    return Bids(ranks, iou, torch.zeros_like(near.inside), 10, soft=True)


def _by_iou(found: Predictions, near: Nearby, targets: Targets, coder: Coder) -> Bids:
    """By the rotated IoU of the prior itself: an object from 0.5, background below 0.4."""
    iou = _iou(near.priors[..., :5], targets) * near.visible
    # All priors that hold a small object whole have one IoU, and rounding must not choose.
    fit = iou * (-0.05 * near.offsets.norm(dim=2)).exp()
    return Bids(_or_best(iou >= 0.5, fit), iou, iou >= 0.4, 24)


def _by_centre(found: Predictions, near: Nearby, targets: Targets, coder: Coder) -> Bids:
    """Cells near the centre, on the level that suits the size. The smaller object wins."""
    levels = [math.log2(level.stride) for level in found.levels]
    sides = targets.boxes[:, 2:4]
    # A level takes objects of 4 to 8 strides, unless they would slip between its cells.
    suited = torch.minimum(sides.amax(1) / 4, sides.amin(1)).log2().floor()
    on_level = near.strides.log2() == suited.clamp(levels[0], levels[-1])[:, None]
    fit = _shape_iou(near, targets) if near.rows.shape[1] > _WINDOW**2 * len(levels) else 1
    closeness = (-near.offsets.norm(dim=2)).exp() * fit * (on_level & near.visible)
    central = near.inside & (near.offsets.abs().amax(2) <= 1.5)
    claims = (1 / sides.prod(1, keepdim=True)).expand_as(closeness)
    return Bids(_or_best(central, closeness), claims, torch.zeros_like(central), 9)


def _by_shape(found: Predictions, near: Nearby, targets: Targets, coder: Coder) -> Bids:
    """YOLO's rule: in the centre's cell, the anchors whose width and height are like the box's."""
    holds_centre = ((near.offsets > -0.5) & (near.offsets <= 0.5)).all(2) & near.visible
    fit = _shape_iou(near, targets) * holds_centre
    already_good = (_predicted_iou(found, near, targets, coder) > 0.7) & near.visible
    return Bids(_or_best(fit > 0.213, fit), fit, already_good, 12)


def _shape_iou(near: Nearby, targets: Targets) -> Tensor:
    return shape_iou(targets.boxes[:, 2:4], near.priors[..., 2:4])


ASSIGNERS: dict[str, Callable[[Predictions, Nearby, Targets, Coder], Bids]] = {
    "aligned": _aligned,
    "iou": _by_iou,
    "centre": _by_centre,
    "shape": _by_shape,
}


@torch.no_grad()
def assign(assigner: str, found: Predictions, targets: Targets, coder: Coder) -> Matches:
    count, priors = found.logits.shape[:2]
    near = _nearby(found, targets, priors // sum(h * w for _, h, w in found.levels))
    bids = ASSIGNERS[assigner](found, near, targets, coder)
    ranks, picks = (bids.ranks.nan_to_num(0) * targets.wanted[:, None]).topk(bids.most, 1)
    rows, claims = near.rows.gather(1, picks), bids.claims.gather(1, picks) * (ranks > 0)

    def highest(at: Tensor, values: Tensor) -> Tensor:
        zeros = values.new_zeros(count * priors)
        return zeros.scatter_reduce_(0, at.flatten(), values.flatten(), "amax")

    slots = torch.arange(1, rows.numel() + 1, device=rows.device).view_as(rows)
    tied = slots * ((claims == highest(rows, claims)[rows]) & (ranks > 0))
    won = slots == highest(rows, tied)[rows]
    scores = won.float()
    if bids.soft:
        ranks, best_fit = ranks * won, (claims * won).amax(1, keepdim=True)
        scores = ranks / ranks.amax(1, keepdim=True).clamp(min=_TINY) * best_fit
    unsure = highest(near.rows, (bids.unsure | (near.inside & ~targets.wanted[:, None])).float())
    counted = torch.maximum(1 - unsure, highest(rows, won.float()))
    return Matches(((slots - 1) // bids.most).flatten(), rows.flatten(), scores.flatten(), counted)
