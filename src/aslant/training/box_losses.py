"""Losses between (K, 5) predicted and true boxes, one value a pair."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad, smooth_l1_loss

from aslant.geometry import paired_iou
from aslant.models.coding import turned


def exact_iou(boxes: Tensor, truth: Tensor, priors: Tensor) -> Tensor:
    return -torch.log(0.1 + 0.9 * paired_iou(boxes, truth, double=False))


def smooth_l1(boxes: Tensor, truth: Tensor, priors: Tensor) -> Tensor:
    """On the four terms as the prior sees them. The angle is left to its coder."""
    offsets = turned(boxes[:, :2] - truth[:, :2], -priors[:, 4]) / priors[:, 5:]
    misses = torch.cat([offsets, (boxes[:, 2:4] / truth[:, 2:4]).log()], 1)
    return smooth_l1_loss(misses, torch.zeros_like(misses), reduction="none", beta=1 / 9).sum(1)


def ciou(boxes: Tensor, truth: Tensor, priors: Tensor) -> Tensor:
    """Complete IoU, with both boxes upright in the true one's frame."""
    away, sides, true_sides = _offsets(boxes, truth), boxes[:, 2:4], truth[:, 2:4]
    upright = pad(torch.cat([away, sides], 1), (0, 1))
    iou = paired_iou(upright, pad(true_sides, (2, 1)), double=False)
    hull = torch.maximum(away + sides / 2, true_sides / 2)
    hull = hull - torch.minimum(away - sides / 2, -true_sides / 2)
    slants = [torch.atan(each[:, 0] / each[:, 1]) for each in (sides, true_sides)]
    shape = (2 / math.pi * (slants[0] - slants[1])).square()
    balance = (shape / (1 - iou + shape + 1e-7)).detach()
    return 1 - iou + away.square().sum(1) / hull.square().sum(1) + balance * shape


def gwd(boxes: Tensor, truth: Tensor, priors: Tensor) -> Tensor:
    """The Wasserstein distance between the boxes as Gaussians, over the true one's size."""
    along, across = _variances(boxes, truth)
    a, b = (truth[:, 2:4] / 2).square().unbind(1)
    roots = boxes[:, 2] * boxes[:, 3] * truth[:, 2] * truth[:, 3] / 16
    shared = (along * a + across * b + 2 * roots).sqrt()
    squared = _offsets(boxes, truth).square().sum(1) + along + across + a + b - 2 * shared
    return _squashed(squared / (a * b).sqrt())


def kld(boxes: Tensor, truth: Tensor, priors: Tensor) -> Tensor:
    """The Kullback-Leibler divergence of the predicted Gaussian from the true one."""
    spread = torch.stack(_variances(boxes, truth), 1) + _offsets(boxes, truth).square()
    growth = (boxes[:, 2:4] / truth[:, 2:4]).log().sum(1)
    return _squashed((spread / (truth[:, 2:4] / 2).square()).sum(1) / 2 - growth - 1)


def _offsets(boxes: Tensor, truth: Tensor) -> Tensor:
    return turned(boxes[:, :2] - truth[:, :2], -truth[:, 4])


def _variances(boxes: Tensor, truth: Tensor) -> list[Tensor]:
    """Of the predicted Gaussian, along the true box's two sides."""
    w, h = (boxes[:, 2:4] / 2).square().unbind(1)
    cos = (boxes[:, 4] - truth[:, 4]).cos().square()
    return [w * cos + h * (1 - cos), w * (1 - cos) + h * cos]


def _squashed(squared_distance: Tensor) -> Tensor:
    return 1 - 1 / (1 + torch.log1p(squared_distance.clamp(min=1e-7).sqrt()))


BOX_LOSSES: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "iou": exact_iou,
    "smooth-l1": smooth_l1,
    "ciou": ciou,
    "gwd": gwd,
    "kld": kld,
}
