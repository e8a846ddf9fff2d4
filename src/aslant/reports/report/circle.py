"""The unit-circle heat map. Direction is the labelled angle; distance from the circle is error."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aslant.evaluation.weak_angles import STEP, STEPS
from aslant.reports.report.review import Review

_ERRORS = (-90, -30, -15, -8, -4, -2, 0, 2, 4, 8, 15, 30, 90)  # degrees: the edges of the rings
_INNER, _RING = 52, 10  # in the drawing
_OUTER = _INNER + _RING * (len(_ERRORS) - 1)
_FULL_COLOUR = 0.5  # the share of a direction's labels that gives the darkest cell
_FEWEST = 8  # a direction with fewer labels fades, so that one stray does not look like a fault


class Cell(NamedTuple):
    path: str
    opacity: float
    caption: str


class Circle:
    """Cells and arcs cover the right half. A long side points both ways, so the left repeats it."""

    inner, unit, outer = _INNER, (_INNER + _OUTER) / 2, _OUTER

    def __init__(self, review: Review) -> None:
        assert review.angles
        self._steps, self._weak = review.angles.steps, review.weak_ranges
        self._turns = review.mistakes.turns(review.mistakes.tries)[review.angles.rows]

    @property
    def cells(self) -> Iterator[Cell]:
        labels, tried = np.bincount(self._steps, minlength=STEPS), ~np.isnan(self._turns)
        counts, *_ = np.histogram2d(
            self._steps[tried], self._turns[tried], (np.arange(STEPS + 1), _ERRORS)
        )
        for step, ring in np.argwhere(counts).tolist():
            low, near, count = step * STEP - 90, _INNER + ring * _RING, counts[step, ring]
            share = count / max(labels[step], _FEWEST)
            yield Cell(
                _sector(near, near + _RING, low, low + STEP),
                round(min(1, share / _FULL_COLOUR) ** 0.5, 2),
                f"{count:,.0f} of the {labels[step]:,} labels at {low}° to {low + STEP}° "
                f"are predicted {_ERRORS[ring]}° to {_ERRORS[ring + 1]}° off",
            )

    @property
    def weak_arcs(self) -> list[str]:
        spans = [(weak.low, weak.low + (weak.high - weak.low) % 180) for weak in self._weak]
        return [_sector(_OUTER + 2, _OUTER + 8, *span) for span in spans]

    @property
    def directions(self) -> list[tuple[float, float, float, float, int]]:
        """For each spoke: its outer end, where its caption goes, and its angle."""
        return [
            (*_point(_OUTER, turn), *_point(_OUTER + 24, turn), turn - 180 * (turn > 90))
            for turn in range(-90, 270, 30)
        ]

    @property
    def rings(self) -> list[tuple[int, int]]:
        """The radius and error of those that get a caption."""
        return [(_INNER + _RING * _ERRORS.index(error), error) for error in (-15, -4, 0, 4, 15)]


def _point(radius: float, degrees: float) -> tuple[float, float]:
    angle = math.radians(degrees)
    return round(radius * math.cos(angle), 1), round(radius * math.sin(angle), 1)


def _sector(near: float, far: float, low: float, high: float) -> str:
    a, b, c, d = (
        "{:g} {:g}".format(*_point(*corner))
        for corner in ((near, low), (far, low), (far, high), (near, high))
    )
    return f"M{a}L{b}A{far} {far} 0 0 1 {c}L{d}A{near} {near} 0 0 0 {a}"
