"""Exact IoU of two rectangles, with no sorting and no branches.

This one source runs on scalars inside numba kernels and on whole tensors in torch, where it is
differentiable. A rectangle is a *frame*: (cx, cy, half width, half height, cos, sin).

Polygon P is moved into the frame of rectangle R, so that R is |x| <= a, |y| <= b. By Green's
theorem their shared area is the integral of clamp(x, -a, a) d clamp(y, -b, b) round P.
"""

from typing import Any

from numba.extending import overload

from aslant.geometry.jit import inlined

Number = Any  # a float in a kernel, a tensor in torch
Frame = tuple[Number, Number, Number, Number, Number, Number]

_TINY = 1e-15
_ROUNDING = 1e-14  # an IoU this small is what rounding leaves of two disjoint boxes


# On a tie, torch's minimum and maximum share the gradient between both sides, and `clamp` does
# not. Only the shared gradient is right for boxes whose edges coincide.
def _smaller(a: Number, b: Number) -> Number:
    return a.minimum(b)


def _larger(a: Number, b: Number) -> Number:
    return a.maximum(b)


overload(_smaller)(lambda a, b: lambda a, b: a if a < b else b)
overload(_larger)(lambda a, b: lambda a, b: a if a > b else b)


@inlined
def _clamp(value: Number, low: Number, high: Number) -> Number:
    return _smaller(_larger(value, low), high)


@inlined
def _edge_integral(x0: Number, y0: Number, x1: Number, y1: Number, a: Number, b: Number) -> Number:
    start, end, rise = _clamp(y0, -b, b), _clamp(y1, -b, b), y1 - y0
    slope = (x1 - x0) / (rise + (abs(rise) < _TINY))  # a level edge adds nothing at any slope
    # Each end is measured from its own corner, which keeps gradients right on level edges.
    x_start, x_end = x0 + slope * (start - y0), x1 + slope * (end - y1)
    low, high = _smaller(x_start, x_end), _larger(x_start, x_end)
    zero = a * 0.0
    span = _larger(high - low, zero + _TINY)
    # The mean of clamp(x) over low..high: flat up to `enter`, a ramp, then flat from `leave`.
    enter, leave = _clamp(-a - low, zero, span), _clamp(a - low, zero, span)
    first, last = _clamp(low, -a, a), _clamp(high, -a, a)
    return (end - start) * (last - (last - first) * (enter + leave) / (2.0 * span))


@inlined
def frame_iou(p: Frame, r: Frame) -> Number:
    """IoU of two frames; 0 if either has no area."""
    px, py, pa, pb, pcos, psin = p
    rx, ry, a, b, rcos, rsin = r
    dx, dy = px - rx, py - ry
    x, y = dx * rcos + dy * rsin, dy * rcos - dx * rsin
    cos, sin = pcos * rcos + psin * rsin, psin * rcos - pcos * rsin
    ux, uy, vx, vy = pa * cos, pa * sin, -pb * sin, pb * cos
    x0, y0, x1, y1 = x - ux - vx, y - uy - vy, x + ux - vx, y + uy - vy
    x2, y2, x3, y3 = x + ux + vx, y + uy + vy, x - ux + vx, y - uy + vy
    shared = (
        _edge_integral(x0, y0, x1, y1, a, b)
        + _edge_integral(x1, y1, x2, y2, a, b)
        + _edge_integral(x2, y2, x3, y3, a, b)
        + _edge_integral(x3, y3, x0, y0, a, b)
    )
    p_area, r_area = 4.0 * pa * pb, 4.0 * a * b
    union = p_area + r_area - shared
    ratio = shared / (union + (union <= 0.0))
    return _smaller(ratio, a * 0.0 + 1.0) * (ratio > _ROUNDING)
