"""Line charts, as the numbers that the template's `chart` macro draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aslant.arrays import Floats

Band = tuple[int, float, float]  # a model, and from where to where along x to shade
_FEW_POINTS = 24  # up to this many are marked each with a dot


class Line(NamedTuple):
    model: int  # which gives it its colour
    x: Floats
    y: Floats  # NaN leaves a gap
    mark: tuple[float, float] | None = None  # a point to single out


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @staticmethod
    def spanning(title: str, ticks: Sequence[float], unit: str = "") -> "Axis":
        labels = [f"{t / 1000:g}k" if ticks[-1] >= 5000 and t else f"{t:g}{unit}" for t in ticks]
        return Axis(title, ticks[0], ticks[-1], list(zip(ticks, labels, strict=True)))

    @staticmethod
    def holding(title: str, values: Sequence[Floats], unit: str = "") -> "Axis":
        """Round ticks that take in 0 and all the values."""
        known = np.nan_to_num(np.concatenate([[0], *values]))
        low, high = known.min(), known.max() if np.abs(known).max() > 1e-9 else 1
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(power * n for n in (1, 2, 5, 10) if 5 * power * n >= (high - low) * 0.999)
        steps = range(math.floor(low / step), math.ceil(high / step) + 1)
        return Axis.spanning(title, [n * step for n in steps], unit)

    def share(self, value: Floats | float) -> Floats:
        return (np.asarray(value) - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    bands: Sequence[Band] = ()
    left, right, top, bottom = 46, 282, 8, 168  # the plot's edges in the drawing

    def across(self, x: Floats | float) -> Floats:
        return (self.left + self.x.share(x) * (self.right - self.left)).round(1)

    def up(self, y: Floats | float) -> Floats:
        return (self.bottom - self.y.share(y) * (self.bottom - self.top)).round(1)

    def path(self, line: Line) -> str:
        known = np.isfinite(line.y)
        moves = np.where(np.r_[False, known][:-1], "L", "M")
        points = zip(moves[known], self.across(line.x[known]), self.up(line.y[known]), strict=True)
        return "".join(f"{move}{x:g} {y:g}" for move, x, y in points)

    def dots(self, line: Line) -> list[tuple[float, float]]:
        known = np.isfinite(line.y) & (len(line.y) <= _FEW_POINTS)
        return list(zip(line.x[known], line.y[known], strict=True))
