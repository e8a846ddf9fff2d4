"""Windows of one size that cover a scene."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aslant.arrays import Floats, Ints
from aslant.imagery import Window

ALIGNMENT = 32  # the network's coarsest stride


@dataclass(frozen=True)
class Grid:
    """The last window of a row or column may reach past the scene, and is padded there."""

    lefts: Sequence[int]
    tops: Sequence[int]
    width: int
    height: int

    @staticmethod
    def over(scene: Window, largest: tuple[int, int], overlap: int) -> "Grid":
        """The fewest windows of at most `largest` (width, height), shrunk until none is wasted."""
        lefts, width = _cover(scene.width, largest[0], overlap)
        tops, height = _cover(scene.height, largest[1], overlap)
        return Grid(lefts, tops, width, height)

    def __len__(self) -> int:
        return len(self.lefts) * len(self.tops)

    def __getitem__(self, index: int) -> Window:
        """Windows are numbered row by row, which is the order that files are stored in."""
        row, column = divmod(index, len(self.lefts))
        return Window(0, 0, self.width, self.height).moved(self.lefts[column], self.tops[row])

    @property
    def windows(self) -> list[Window]:
        return [self[index] for index in range(len(self))]

    def bounds(self, indices: Ints) -> Floats:
        """(N, 4): the left, top, right and bottom of those windows."""
        rows, columns = np.divmod(indices, len(self.lefts))
        left, top = np.take(self.lefts, columns), np.take(self.tops, rows)
        return np.stack([left, top, left + self.width, top + self.height], 1).astype(float)

    def seams(self, indices: Ints) -> Floats:
        """Their bounds, made infinite where that is the scene's edge."""
        bounds = self.bounds(indices)
        outermost = self[0][:2] + self[len(self) - 1][2:]
        return np.where(bounds == outermost, [-np.inf, -np.inf, np.inf, np.inf], bounds)

    def most_central(self, points: Floats) -> Ints:
        """For (N, 2) points, the window in which each lies furthest from a seam."""
        column, row = (
            np.searchsorted((np.add(starts[:-1], starts[1:]) + size) / 2, along)
            for along, starts, size in (
                (points[:, 0], self.lefts, self.width),
                (points[:, 1], self.tops, self.height),
            )
        )
        return (row * len(self.lefts) + column).astype(np.intp)


def _cover(length: int, largest: int, overlap: int) -> tuple[range, int]:
    count = max(1, -(-(length - overlap) // (largest - overlap)))
    size = -(-(length + (count - 1) * overlap) // (count * ALIGNMENT)) * ALIGNMENT
    step = size - overlap if count > 1 else size
    return range(0, count * step, step), size
