"""Gathering objects from formats that are read a record at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aslant import geometry
from aslant.arrays import Bools, Floats, Ints
from aslant.errors import LabelError
from aslant.imagery import Image
from aslant.labels.limits import LARGEST_NUMBER, MOST_KEYPOINTS, MOST_KEYPOINTS_IN_ALL
from aslant.labels.outlines import corners_of
from aslant.labels.problems import place
from aslant.labels.reader import Reading
from aslant.objects import Objects

Outline = Sequence[Any]  # a `Box`, or x1, y1, x2, y2 and so on; as numbers or their text
_CLEAR = frozenset(("", "0", "0.0", "false", "none", "no", "nan"))
# What a record of the wrong shape or type raises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Box(tuple[Any, Any, Any, Any, Any]):
    """cx, cy, width, height and radians clockwise. Its corners start at the unturned top left."""


def upright(left: Any, top: Any, right: Any, bottom: Any, degrees: Any = 0) -> Box:
    """A box given by its edges, and turned about its centre."""
    left, top, right, bottom = float(left), float(top), float(right), float(bottom)
    x, y, angle = (left + right) / 2, (top + bottom) / 2, math.radians(float(degrees))
    return Box((x, y, abs(right - left), abs(bottom - top), angle))


def through(points: Iterable[Sequence[Any]]) -> Outline:
    return [number for x, y in points for number in (x, y)]


def is_set(flag: Any) -> bool:
    """A flag as JSON or XML may spell it."""
    return bool(flag) and str(flag).strip().lower() not in _CLEAR


class Collector:
    """Readers keep `line` at what they are reading. All geometry waits for `finish`."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.line = reading, 0
        self._file = Path()
        self._images: list[Image] = []
        self._classes: dict[str, int] = {}
        self._numbers: list[float] = []
        self._rows: list[int] = []  # five for each object; see `add`
        # By object, for those that have one:
        self._scores: dict[int, float] = {}
        self._fronts: dict[int, tuple[float, float]] = {}
        self._keypoints: dict[int, list[float]] = {}

    @contextmanager
    def inside(self, file: Path) -> Iterator[None]:
        """Turns whatever a malformed record raises into an error with its file and line."""
        self._file, self.line = file, 0
        try:
            yield
        except KeyError as error:
            raise LabelError(f"{place(file, self.line)}: {str(error)[:200]} is missing") from error
        except MALFORMED as error:
            raise LabelError(f"{place(file, self.line)}: malformed: {str(error)[:200]}") from error

    def image(self, reference: str, size: Sequence[Any] = (0, 0), split: str = "") -> int:
        self._images.append(self.reading.image(reference, self._file, size, split))
        return len(self._images) - 1

    def label(self, name: Any) -> int:
        """A class's number. Naming classes ahead keeps their order, and those without objects."""
        if name is None or not str(name).strip():
            raise ValueError("its class is empty")
        return self._classes.setdefault(str(name), len(self._classes))

    def add(
        self,
        image: int,
        name: Any,
        outline: Outline,
        difficult: bool = False,
        front: Sequence[Any] | bool = False,
        score: Any = None,
        keypoints: Outline = (),
    ) -> None:
        """`front` is a point that the object faces, or True if the first edge is known to be it."""
        count, label = len(outline), self._classes.get(name)
        if type(outline) is not Box and (count % 2 or not count):
            raise ValueError("a shape needs points, each with an x and a y")
        self._numbers.extend(map(float, outline))
        if label is None:
            label = self.label(name)
        if score is not None:
            self._scores[len(self._rows) // 5] = float(score)
        if not isinstance(front, bool):
            self._fronts[len(self._rows) // 5] = float(front[0]), float(front[1])
        if keypoints:
            if len(keypoints) > 2 * MOST_KEYPOINTS:
                raise ValueError(f"it has more than {MOST_KEYPOINTS:,} keypoints")
            self._keypoints[len(self._rows) // 5] = list(map(float, keypoints))
        self._rows += count, label, image, self.line, difficult + 2 * (front is True)

    def skip(self, what: str) -> None:
        self.reading.report("left out", self._file, self.line, f"left out: {what[:200]}")

    def finish(self) -> Objects:
        if not self._rows:
            return Objects.of([], [], list(self._classes), self._images)
        counts, labels, images, lines, flags = np.array(self._rows).reshape(-1, 5).T
        scores, toward = np.full(len(counts), np.nan), np.full((len(counts), 2), np.nan)
        scores[list(self._scores)] = list(self._scores.values())
        toward[list(self._fronts)] = np.reshape(list(self._fronts.values()), (-1, 2))
        numbers, starts = np.array(self._numbers), counts.cumsum() - counts
        keypoints = self._keypoint_table(len(counts))
        wrong = ~(np.maximum.reduceat(np.abs(numbers), starts) < LARGEST_NUMBER)
        for optional in (scores[:, None], toward, keypoints.reshape(len(counts), -1)):
            wrong |= (np.abs(optional) >= LARGEST_NUMBER).any(1)
        if wrong.any():
            row = wrong.argmax()
            where = place(self._images[images[row]].label_file or self._file, lines[row])
            raise LabelError(f"{where}: its numbers must be finite, and under {LARGEST_NUMBER:g}")
        columns = {"image_ids": images, "difficulty": flags % 2, "scores": scores, "lines": lines}
        corners = _corners(numbers, starts, counts)
        objects = Objects.of(corners, labels, list(self._classes), self._images, **columns)
        dx, dy = (toward - objects.centres).T
        objects = replace(objects, keypoints=keypoints).facing(np.arctan2(dy, dx))
        return objects.with_first_edge_as_front((flags >= 2) | np.isfinite(objects.headings))

    def _keypoint_table(self, count: int) -> Floats:
        most = max(map(len, self._keypoints.values()), default=0) // 2
        if count * most > MOST_KEYPOINTS_IN_ALL:
            raise LabelError(
                f"{self._file}: {count:,} objects with up to {most:,} keypoints are too many"
            )
        table = np.full((count, 2 * most), np.nan)
        for row, numbers in self._keypoints.items():
            table[row, : len(numbers)] = numbers
        return table.reshape(count, most, 2)


def _corners(numbers: Floats, starts: Ints, counts: Ints) -> Floats:
    is_box: Bools = counts % 2 == 1
    corners, lengths = np.empty((len(counts), 4, 2)), counts[~is_box] // 2
    corners[is_box] = geometry.to_corners(numbers[starts[is_box, None] + np.arange(5)])
    points = numbers[np.repeat(~is_box, counts)].reshape(-1, 2)
    corners[~is_box] = corners_of(points, lengths.cumsum() - lengths, lengths)
    return corners
