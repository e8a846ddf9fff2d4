"""The choices that shape a detection job."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aslant.arrays import Floats
from aslant.card import Card
from aslant.detection.grid import ALIGNMENT
from aslant.errors import OptionError
from aslant.imagery import ReadOptions
from aslant.labels.polygons import Polygons

RANKING_SCORE = 0.005  # low enough for the whole precision-recall curve, as AP needs
OVERLAP = 128
_SCALES = 1 / 64, 16
_WINDOWS = 4 * ALIGNMENT, 8192


@dataclass(frozen=True)
class Settings:
    card: Card
    score: float | None = None  # None for the model's own threshold for each class
    classes: Sequence[str] | None = None
    bands: Sequence[int] | None = None
    nodata: float | None = None
    scale: float | None = None
    window: int | None = None  # None to size windows by the image
    overlap: int = OVERLAP
    area: Polygons | None = None
    exclude: Polygons | None = None

    def __post_init__(self) -> None:
        if self.score is not None and not 0 <= self.score <= 1:
            raise OptionError(f"the score must be from 0 to 1, not {self.score}")
        if self.scale is not None and not _SCALES[0] <= self.scale <= _SCALES[1]:
            raise OptionError(f"the scale must be from 1/64 to 16, not {self.scale}")
        window = _WINDOWS[1] if self.window is None else self.window
        if self.card.window:
            if self.window:
                raise OptionError(
                    f"{self.card.name} was exported for one window, so takes no other"
                )
            window = min(self.card.window)
        if window % ALIGNMENT or not _WINDOWS[0] <= window <= _WINDOWS[1]:
            raise OptionError(
                f"the window must be a multiple of {ALIGNMENT} from {_WINDOWS[0]} to "
                f"{_WINDOWS[1]}, not {self.window}"
            )
        if not ALIGNMENT <= self.overlap <= window / 2:
            raise OptionError(
                f"the overlap must be from {ALIGNMENT} to half the window, not {self.overlap}"
            )
        for name in self.classes or ():
            if name not in self.card.classes:
                raise OptionError(
                    f"{self.card.name} has no class {name!r}; choose from "
                    + ", ".join(self.card.classes)
                )

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(self.card.bands, self.bands, self.nodata)

    @property
    def thresholds(self) -> Floats:
        """The lowest score to report for each class; infinite for one that is not wanted."""
        given = self.card.thresholds if self.score is None else self.score
        wanted = [not self.classes or name in self.classes for name in self.card.classes]
        return np.where(wanted, given, math.inf)
