"""Oriented boxes: one convention, converters, exact IoU and NMS.

A box is (cx, cy, w, h, angle) in pixels, with (0, 0) the top-left corner of the top-left pixel.
The angle is in radians from +x to the w side, clockwise on screen. Functions accept any angle;
results have w >= h and the angle in [-pi/2, pi/2).
"""

from aslant.geometry.boxes import (
    bounds_to_corners,
    from_corners,
    heading_of,
    normalise,
    to_corners,
    upright_bounds,
    wrap_angle,
)
from aslant.geometry.conventions import CONVENTIONS, from_convention, to_convention
from aslant.geometry.overlap import iou, paired_iou, sparse_iou
from aslant.geometry.quads import (
    WHOLE_ENOUGH,
    clockwise,
    quad_areas,
    shared_areas,
    shares_inside,
    sparse_quad_iou,
    untangle,
)
from aslant.geometry.suppression import nms

__all__ = [
    "CONVENTIONS",
    "WHOLE_ENOUGH",
    "bounds_to_corners",
    "clockwise",
    "from_convention",
    "from_corners",
    "heading_of",
    "iou",
    "nms",
    "normalise",
    "paired_iou",
    "quad_areas",
    "shared_areas",
    "shares_inside",
    "sparse_iou",
    "sparse_quad_iou",
    "to_convention",
    "to_corners",
    "untangle",
    "upright_bounds",
    "wrap_angle",
]
