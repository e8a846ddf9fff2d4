"""Windows of one size that cover a scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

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

    @cached_property
    def windows(self) -> list[Window]:
        """Row by row, which is the order that files are stored in."""
        return [
            Window(x, y, x + self.width, y + self.height) for y in self.tops for x in self.lefts
        ]

    @cached_property
    def seams(self) -> Floats:
        """Each window's left, top, right and bottom; infinite where that is the scene's edge."""
        edges = np.array(self.windows, float).reshape(len(self.tops), len(self.lefts), 4)
        edges[:, 0, 0] = edges[0, :, 1] = -np.inf
        edges[:, -1, 2] = edges[-1, :, 3] = np.inf
        return edges.reshape(-1, 4)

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
