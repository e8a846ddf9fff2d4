"""From the head's ten box terms to a box and a heading."""

import math

import torch
from torch import Tensor

SIZE_IN_STRIDES = 3.0
LOG_SIZE_LIMIT = 4.0


def decode_boxes(terms: Tensor, row: Tensor, column: Tensor, stride: Tensor) -> Tensor:
    """(K, 10) terms of the given cells to (K, 6): cx, cy, w, h, angle and heading."""
    dx, dy, log_w, log_h, cos1, sin1, cos2, sin2, cos4, sin4 = terms.unbind(-1)
    width, height = (
        SIZE_IN_STRIDES * stride * torch.exp(side.clamp(-LOG_SIZE_LIMIT, LOG_SIZE_LIMIT))
        for side in (log_w, log_h)
    )
    # The fourth harmonic is defined for squares too; the second says which side is which.
    fine, coarse = torch.atan2(sin4, cos4) / 4, torch.atan2(sin2, cos2) / 2
    angle = fine + torch.round((coarse - fine) / (math.pi / 2)) * (math.pi / 2)
    cx, cy = (column + 0.5 + dx) * stride, (row + 0.5 + dy) * stride
    return torch.stack([cx, cy, width, height, angle, torch.atan2(sin1, cos1)], -1)
