"""Ranges of angle at which a model does markedly worse than at the others, beyond chance.

Every range is compared with the other angles within each class and size, so a hard class that
favours one direction does not condemn that direction. Neighbours fail together, as a car park
does, so the evidence is counted by place and not only by object.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aslant.arrays import Array, Bools, Floats, Ints
from aslant.evaluation.deviations import elongated
from aslant.evaluation.mistakes import NOBODY, Mistakes
from aslant.evaluation.scoring import size_scopes

STEP = 5  # degrees; ranges begin and end on multiples of it
STEPS = 180 // STEP
_PLACE = 512  # px: the side of the squares whose objects count as one piece of evidence
_SURE = 3.75  # standard errors; of hundreds of ranges, one passes by luck once in 100 models
_ENOUGH_LABELS, _ENOUGH_PLACES = 100, 20  # with fewer, hardly any fault could be `_SURE`
_RECALL_DROP, _RECALL_SHARE = 0.1, 0.7  # marked is this much lower, or under this share
_ERROR_RISE, _ERROR_TIMES = 1.0, 1.5  # marked is this many degrees more, and this many times
# (STEPS, ranges): the steps in each range of 15 to 90 degrees, narrowest first.
_RANGES = np.stack(
    [np.roll(np.arange(STEPS) < width, start) for width in range(3, 19) for start in range(STEPS)],
    1,
)


class Contrast(NamedTuple):
    """A mean inside a range, and for the same mix of classes and sizes elsewhere; or NaN."""

    inside: float
    elsewhere: float


@dataclass(frozen=True)
class WeakRange:
    low: int  # degrees of the long side, from -90 to 90; above `high` if the range wraps round
    high: int
    labels: int
    recall: Contrast  # at IoU 0.75
    angle_error: Contrast  # degrees, over matches at IoU 0.5


class AngleResults:
    """How each label with a clear long side fared."""

    def __init__(self, mistakes: Mistakes) -> None:
        self.rows = np.flatnonzero(elongated(mistakes.truth.boxes) & ~mistakes.truth.difficult)
        truth = mistakes.truth[self.rows]
        # Rounded, so that labels drawn at exactly 0 or 90 degrees do not scatter over two steps.
        degrees = np.degrees(mistakes.truth.boxes[self.rows, 4]).round(3)
        self.steps: Ints = ((degrees + 90) // STEP).astype(np.intp) % STEPS
        self.recalled: Floats = (mistakes.finders_at(0.75)[self.rows] != NOBODY).astype(float)
        self.errors: Floats = np.abs(mistakes.turns(mistakes.finders)[self.rows])
        self._kinds = _numbered(truth.labels, size_scopes(truth)[1:].argmax(0))
        self._places = _numbered(truth.image_ids, *(truth.centres // _PLACE).T)

    @property
    def enough(self) -> bool:
        """Whether finding no weak range says anything."""
        return len(self.rows) >= _ENOUGH_LABELS and self._places.max() + 1 >= _ENOUGH_PLACES

    def weak_ranges(self) -> list[WeakRange]:
        weak = np.zeros(STEPS, bool)
        while self.enough and (worst := self._worst_beside(weak)) is not None:
            weak |= worst
        starts = np.flatnonzero(weak & ~np.roll(weak, 1)).tolist()
        return [self._describe(start, weak) for start in starts]

    def _worst_beside(self, weak: Bools) -> Bools | None:
        """The steps of the weakest range, leaving out the labels in those known to be weak."""
        ranges, rest = _RANGES[:, ~_RANGES[weak].any(0)], ~weak[self.steps]
        recall, error = self._tally(self.recalled, rest), self._tally(self.errors, rest)
        inside, elsewhere = recall.means(ranges, ~ranges)
        missed = (inside <= elsewhere - _RECALL_DROP) | (inside < _RECALL_SHARE * elsewhere)
        inside, elsewhere = error.means(ranges, ~ranges)
        skewed = (inside >= elsewhere + _ERROR_RISE) & (inside >= _ERROR_TIMES * elsewhere)
        strength = np.maximum(-recall.excess(ranges) * missed, error.excess(ranges) * skewed)
        # Rounded, so that of ranges with the same labels the narrowest wins.
        return ranges[:, strength.round(6).argmax()] if (strength > 0).any() else None

    def _describe(self, start: int, weak: Bools) -> WeakRange:
        width = int(np.roll(weak, -start).argmin())
        steps = np.roll(np.arange(STEPS) < width, start)
        everyone = np.ones(len(self.rows), bool)
        recall, error = (
            Contrast(*self._tally(values, everyone).means(steps[:, None], ~weak[:, None]).flat)
            for values in (self.recalled, self.errors)
        )
        low, high = start * STEP - 90, (start + width - 1) % STEPS * STEP + STEP - 90
        return WeakRange(low, high, int(steps[self.steps].sum()), recall, error)

    def _tally(self, values: Floats, among: Bools) -> "_Tally":
        known = among & ~np.isnan(values)
        return _Tally(values[known], self.steps[known], self._kinds[known], self._places[known])


class _Tally:
    """One measure of labels, summed so that all ranges can be tested at once."""

    def __init__(self, values: Floats, steps: Ints, kinds: Ints, places: Ints) -> None:
        kind_count, place_count = kinds.max(initial=0) + 1, places.max(initial=0) + 1
        self.counts = _table(kinds, steps, (kind_count, STEPS), np.ones(len(values)))
        self.sums = _table(kinds, steps, (kind_count, STEPS), values)
        self.sizes = np.maximum(self.counts.sum(1), 1)
        surplus = values - (self.sums.sum(1) / self.sizes)[kinds]  # over the mean of its kind
        self.variances = np.bincount(kinds, surplus**2, kind_count) / np.maximum(self.sizes - 1, 1)
        self.by_step = _table(places, steps, (place_count, STEPS), surplus)
        self.by_kind = _table(places, kinds, (place_count, kind_count), surplus)

    def means(self, ranges: Bools, others: Bools) -> Floats:
        """(2, ranges): the two halves of a `Contrast`, over the kinds that occur in both."""
        outside = self.counts @ others
        inside = (self.counts @ ranges) * (outside > 0)
        expected = inside * (self.sums @ others) / np.maximum(outside, 1)
        with np.errstate(invalid="ignore"):
            return np.stack([(self.sums @ ranges) * (outside > 0), expected]).sum(1) / inside.sum(0)

    def excess(self, ranges: Bools) -> Floats:
        """How far each range lies above the rest, in standard errors; 0 if it could be chance.

        This is Mantel and Haenszel's test, which must also pass with errors clustered by place.
        """
        shares = self.counts @ ranges / self.sizes[:, None]
        by_place = self.by_step @ ranges - self.by_kind @ shares
        total = by_place.sum(0)
        variance = (self.sizes * self.variances) @ (shares * (1 - shares)) + 1e-9
        sure = total**2 > _SURE**2 * np.maximum(variance, (by_place**2).sum(0))
        return sure * total / np.sqrt(variance)


def _table(rows: Ints, columns: Ints, shape: tuple[int, int], values: Floats) -> Floats:
    table = np.zeros(shape)
    np.add.at(table, (rows, columns), values)
    return table


def _numbered(*columns: Array) -> Ints:
    """The same number for rows that agree in every column."""
    return np.unique(np.stack(columns, 1), axis=0, return_inverse=True)[1].reshape(-1)
