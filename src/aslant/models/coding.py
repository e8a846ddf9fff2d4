"""From a head's terms and their priors to boxes, headings and keypoints.

A prior is where a prediction starts from: cx, cy, w, h, angle, and the pixels that one unit of
offset moves its centre along its w and h sides.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from aslant.design import Design
from aslant.models.angles import CODERS, direction, pairs

LOG_SIZE_LIMIT = 4.0


class Terms(NamedTuple):
    """A head's channels, in their order. Those that a design lacks are empty."""

    box: Tensor  # offsets of the centre, and the logarithm of the size over the prior's
    heading: Tensor  # cosine and sine
    keypoints: Tensor  # offsets in the prior's frame, over its size
    angle: Tensor


class Coder:
    def __init__(self, design: Design) -> None:
        self.angles = CODERS[design.coder](design)
        self._sizes = [4, 2 * design.heading, 2 * design.keypoints, self.angles.channels]
        apart = design.angle_branch != "shared"
        self.angle_channels = self.angles.channels * apart  # of a branch of their own
        self.box_channels = sum(self._sizes) - self.angle_channels

    def split(self, terms: Tensor) -> Terms:
        ends = [sum(self._sizes[: part + 1]) for part in range(4)]
        return Terms(*(terms[..., e - n : e] for e, n in zip(ends, self._sizes, strict=True)))

    def boxes(self, terms: Tensor, priors: Tensor) -> Tensor:
        """(..., 5). The w side lies along the angle, and may be the shorter one."""
        parts = self.split(terms)
        centres = priors[..., :2] + turned(parts.box[..., :2] * priors[..., 5:], priors[..., 4])
        sizes = priors[..., 2:4] * parts.box[..., 2:].clamp(-LOG_SIZE_LIMIT, LOG_SIZE_LIMIT).exp()
        angles = priors[..., 4] + self.angles.decode(parts.angle)
        return torch.cat([centres, sizes, angles[..., None]], -1)

    def headings(self, terms: Tensor, priors: Tensor) -> Tensor:
        pair = self.split(terms).heading
        if not self._sizes[1]:
            return priors[..., 4]
        return priors[..., 4] + direction(pair[..., 0], pair[..., 1])

    def keypoints(self, terms: Tensor, priors: Tensor) -> Tensor:
        """(..., K, 2)."""
        offsets = pairs(self.split(terms).keypoints, self._sizes[2] // 2)
        priors = priors[..., None, :]
        return priors[..., :2] + turned(offsets * priors[..., 2:4], priors[..., 4])


def turned(vectors: Tensor, angles: Tensor) -> Tensor:
    """(..., 2) vectors turned clockwise on screen."""
    x, y, cos, sin = vectors[..., 0], vectors[..., 1], angles.cos(), angles.sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos], -1)
