"""What a format's reader is given, and what helps it build its result."""

import cmath
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from aslant import geometry
from aslant.errors import LabelError
from aslant.imagery import Image
from aslant.labels.layout import Layout
from aslant.labels.pairing import ImageFinder, split_named, stem_of
from aslant.labels.problems import Problem, place
from aslant.objects import Objects

UNNAMED = "object"  # the class of shapes that were drawn without one
Points = Sequence[Sequence[Any]]


@dataclass
class Reading:
    """The job that a reader is part of."""

    layout: Layout
    finder: ImageFinder
    class_field: str | None = None
    predictions: bool = False  # whether a tool's predictions are wanted in place of its labels
    problems: list[Problem] = field(default_factory=list)

    def image(
        self, reference: str, label_file: Path, size: Sequence[Any] = (0, 0), split: str = ""
    ) -> Image:
        """The image that `label_file` calls `reference`, with the size that it claims for it."""
        path, layout = self.finder.find(reference, label_file), self.layout
        name = stem_of(path.name) if path else unquote(stem_of(reference))
        split = (
            layout.listed.get(str(path))
            or layout.listed.get(name)
            or split_named(split)
            or layout.split_of(label_file)
            or (layout.split_of(path) if path and layout.whole else "")
        )
        width, height = (round(float(side or 0)) for side in size)
        return Image(name, path, width, height, split=split, label_file=label_file)

    def report(self, kind: str, file: Path, line: int, message: str) -> None:
        self.problems.append(Problem(kind, file, line, message))


class Collector:
    """Gathers objects one at a time. Readers keep `line` at what they are reading."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.line = reading, 0
        self._file = Path()
        self._images: list[Image] = []
        self._classes: dict[str, int] = {}
        self._rows: list[tuple[Any, ...]] = []
        self._keypoints: dict[int, Points] = {}

    @contextmanager
    def inside(self, file: Path) -> Iterator[None]:
        """Turns whatever a malformed record raises into an error with its file and line."""
        self._file, self.line = file, 0
        try:
            yield
        except KeyError as error:
            raise LabelError(f"{place(file, self.line)}: {error} is missing") from error
        except (
            ArithmeticError,
            AttributeError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:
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
        points: Points,
        difficult: Any = False,
        front: Sequence[Any] | bool = False,
        score: Any = None,
        keypoints: Points = (),
    ) -> None:
        """Four points are kept as they are, and any other number gets its smallest rectangle.

        `front` is a point that the object faces, or True if the first edge is known to be it.
        """
        outline = [(float(x), float(y)) for x, y in points]
        if not outline or not all(abs(x) + abs(y) < 1e12 for x, y in outline):
            raise ValueError("a shape needs points, and they must be finite")
        if len(outline) > 4 and outline[0] == outline[-1]:
            outline.pop()
        if len(outline) != 4:
            outline = geometry.to_corners(geometry.from_corners([outline]))[0].tolist()
        if front is True:
            front = [(a + b) / 2 for a, b in zip(outline[0], outline[1], strict=True)]
        toward = (math.nan, math.nan) if isinstance(front, bool) else tuple(map(float, front))
        if len(keypoints):
            self._keypoints[len(self._rows)] = [(float(x), float(y)) for x, y in keypoints]
        score = math.nan if score is None else float(score)
        self._rows.append(
            (outline, self.label(name), image, is_set(difficult), toward, score, self.line)
        )

    def skip(self, what: str) -> None:
        self.reading.report("left out", self._file, self.line, f"left out: {what}")

    def finish(self) -> Objects:
        if not self._rows:
            return Objects.of([], [], list(self._classes), self._images)
        corners, labels, images, hard, toward, scores, lines = zip(*self._rows, strict=True)
        keypoints = np.full(
            (len(labels), max(map(len, self._keypoints.values()), default=0), 2), np.nan
        )
        for row, points in self._keypoints.items():
            keypoints[row, : len(points)] = points
        columns = {"image_ids": images, "difficulty": hard, "scores": scores, "lines": lines}
        quads = geometry.untangle(np.array(corners))
        objects = Objects.of(quads, labels, list(self._classes), self._images, **columns)
        dx, dy = (np.array(toward) - objects.centres).T
        return replace(objects, keypoints=keypoints).facing(np.arctan2(dy, dx))


def is_set(flag: Any) -> bool:
    """A flag as JSON or XML may spell it."""
    return str(flag).strip().lower() not in ("", "0", "0.0", "false", "none", "no", "nan")


def rectangle(cx: Any, cy: Any, width: Any, height: Any, angle: Any = 0) -> Points:
    """Corners from the unturned top left, clockwise. `angle` is in radians, clockwise."""
    centre, turn = complex(float(cx), float(cy)), cmath.rect(1, float(angle))
    x, y = float(width) / 2, float(height) / 2
    corners = (centre + complex(*corner) * turn for corner in ((-x, -y), (x, -y), (x, y), (-x, y)))
    return [(corner.real, corner.imag) for corner in corners]


def upright(left: Any, top: Any, right: Any, bottom: Any, degrees: Any = 0) -> Points:
    """The same for a box given by its edges and turned about its centre."""
    left, right = sorted((float(left), float(right)))
    top, bottom = sorted((float(top), float(bottom)))
    angle = math.radians(float(degrees))
    return rectangle((left + right) / 2, (top + bottom) / 2, right - left, bottom - top, angle)
