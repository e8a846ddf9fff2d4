"""Converters to and from other libraries' five numbers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from aslant.geometry.boxes import QUARTER, normalise, wrap_angle
from aslant.geometry.tensors import as_boxes, like


@dataclass(frozen=True)
class Convention:
    """How a library writes an angle. Its centre and sides are the same as Aslant's."""

    per_radian: float  # units in one clockwise radian
    start: float  # the range's closed end, in its own units
    span: float  # from there to the open end; over a quarter turn, w may be the short side


_DEGREES = math.degrees(1)
CONVENTIONS = {
    "le90": Convention(1, -QUARTER, math.pi),
    "le135": Convention(1, -QUARTER / 2, math.pi),
    "opencv": Convention(_DEGREES, -90, 90),  # [-90, 0): before 4.5.1 and from 4.13
    "opencv-4.5.1": Convention(_DEGREES, 90, -90),  # (0, 90]: from 4.5.1 to 4.12
    "detectron2": Convention(-_DEGREES, -90, 180),
    "torchvision": Convention(-_DEGREES, -90, 180),  # its "cxcywhr" layout
}


def from_convention(boxes: Any, name: str) -> Any:
    """(N, 5) boxes written in the named convention, as Aslant boxes."""
    return like(boxes, normalise(as_boxes(boxes) / [1, 1, 1, 1, _convention(name).per_radian]))


def to_convention(boxes: Any, name: str) -> Any:
    """(N, 5) Aslant boxes, written in the named convention."""
    convention = _convention(name)
    result = normalise(as_boxes(boxes))
    angles = result[:, 4] * convention.per_radian
    sign = math.copysign(1, convention.span)
    result[:, 4] = sign * wrap_angle(sign * angles, sign * convention.span, sign * convention.start)
    sideways = np.round((result[:, 4] - angles) / convention.per_radian / QUARTER) % 2 == 1
    result[sideways, 2:4] = result[sideways, 3:1:-1]
    return like(boxes, result)


def _convention(name: str) -> Convention:
    if name not in CONVENTIONS:
        raise ValueError(f"unknown convention {name!r}; choose from {', '.join(CONVENTIONS)}")
    return CONVENTIONS[name]
