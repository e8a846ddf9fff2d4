"""A drawing of a harbour from above, for people who have no imagery at hand."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFilter
from rasterio.transform import Affine

from aslant.arrays import Bytes
from aslant.files import atomic
from aslant.imagery import Georeference
from aslant.imagery.saving import save_geotiff

SIZE = 1024, 768
_OVERSAMPLING = 2
_SHADOW = (8, 16, 24, 110)
# 0.25 m pixels in the open Atlantic, where nobody will take the drawing for a real place.
_PLACE = Georeference("EPSG:32626", Affine(0.25, 0, 400_000, 0, -0.25, 5_000_000))

Colour = tuple[int, ...]


class _Pen:
    """Draws in the frame of one object: x forward, y to its right."""

    def __init__(self, draw: ImageDraw.ImageDraw, x: float, y: float, degrees: float) -> None:
        self._draw, self._origin = draw, complex(x, y)
        self._turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))

    def at(self, x: float, y: float, degrees: float = 0) -> "_Pen":
        place = self._origin + complex(x, y) * self._turn
        facing = math.degrees(math.atan2(self._turn.imag, self._turn.real))
        return _Pen(self._draw, place.real, place.imag, facing + degrees)

    def shape(
        self, points: Sequence[tuple[float, float]], colour: Colour, height: float = 0
    ) -> None:
        """A polygon, with the shadow that its height casts."""
        placed = [self._origin + complex(*point) * self._turn for point in points]
        for shift, fill in ((height * (0.8 + 0.6j), _SHADOW), (0, colour))[not height :]:
            outline = [(point + shift) * _OVERSAMPLING for point in placed]
            self._draw.polygon([(point.real, point.imag) for point in outline], fill)

    def mirrored(
        self, half: Sequence[tuple[float, float]], colour: Colour, height: float = 0
    ) -> None:
        self.shape([*half, *((x, -y) for x, y in reversed(half))], colour, height)

    def block(
        self, back: float, front: float, width: float, colour: Colour, height: float = 0
    ) -> None:
        self.mirrored([(back, width / 2), (front, width / 2)], colour, height)

    def disc(self, radius: float, colour: Colour, height: float = 0) -> None:
        turns = np.linspace(0, math.pi, 24)
        self.mirrored([(radius * math.cos(t), radius * math.sin(t)) for t in turns], colour, height)


def _boat(pen: _Pen, length: float, trim: Colour) -> None:
    hull = [(-0.5, 0.14), (-0.2, 0.16), (0.1, 0.155), (0.3, 0.11), (0.43, 0.05), (0.5, 0)]
    pen.mirrored([(x * length, y * length) for x, y in hull], (238, 240, 238), 2.5)
    pen.block(-0.45 * length, -0.24 * length, 0.21 * length, trim)
    screen = [(-0.05, 0.115), (0.1, 0.11), (0.18, 0.05)]
    pen.mirrored([(x * length, y * length) for x, y in screen], (52, 66, 82))
    pen.block(-0.2 * length, 0.07 * length, 0.2 * length, (250, 250, 248), 1)
    pen.block(0.27 * length, 0.32 * length, 0.06 * length, (150, 160, 168))


def _tank(pen: _Pen, radius: float) -> None:
    pen.disc(radius, (196, 197, 194), 0.45 * radius)
    pen.disc(radius - 1.5, (232, 232, 228))
    pen.disc(2, (170, 170, 168))


def _tennis_court(pen: _Pen) -> None:
    """Regulation size, at four pixels a metre."""
    line, surface = (235, 238, 235), (62, 104, 150)
    pen.block(-64, 64, 66, (84, 130, 96))
    pen.block(-48, 48, 45, line)
    pen.block(-47, 47, 43, surface)
    for side in (-16.5, 16.5):
        pen.at(0, side).block(-47, 47, 0.6, line)
        pen.at(side * 1.55, 0).block(-0.3, 0.3, 33, line)
    pen.block(-25.6, 25.6, 0.6, line)
    pen.block(-0.5, 0.5, 50, (200, 205, 205), 1)


def draw_scene() -> Bytes:
    """(H, W, 3) pixels of 30 boats, 6 storage tanks and 3 tennis courts; the same on every call."""
    rng = np.random.default_rng(0)
    canvas = PIL.Image.new("RGB", (SIZE[0] * _OVERSAMPLING, SIZE[1] * _OVERSAMPLING), (34, 66, 78))
    page = _Pen(ImageDraw.Draw(canvas, "RGBA"), 0, 0, 0)
    shore = page.at(420, 384, -12)  # x points out to sea
    shore.block(-700, 0, 1400, (158, 154, 144), 3)
    shore.at(0, 330).block(-700, -70, 620, (98, 118, 78))
    shore.block(-60, -28, 1400, (92, 94, 98))
    for row in range(2):
        for column in range(3):
            _tank(shore.at(-120 - 78 * column, -230 + 84 * row), 26)
    for court in range(3):
        _tennis_court(shore.at(-125 - 66 * court, 150, 90))

    trims = (176, 140, 100), (60, 90, 150), (170, 174, 178)
    for pier in (shore.at(0, -130), shore.at(0, 150)):
        pier.block(0, 270, 9, (176, 168, 152), 2)
        for berth in range(6):
            for side in (-1, 1):
                length = rng.uniform(42, 62)
                moored = pier.at(
                    45 + 40 * berth, side * (length / 2 + 8), side * 90 + rng.normal(0, 3)
                )
                _boat(moored, length, trims[rng.integers(3)])
    for x, y in ((810, 90), (930, 210), (820, 320), (940, 450), (850, 570), (900, 690)):
        _boat(page.at(x, y, rng.uniform(0, 360)), rng.uniform(55, 90), trims[rng.integers(3)])

    picture = canvas.reduce(_OVERSAMPLING).filter(ImageFilter.GaussianBlur(0.5))
    grain = rng.normal(0, 2.5, (SIZE[1], SIZE[0], 1))
    return np.clip(np.asarray(picture) + grain, 0, 255).astype(np.uint8)


def write_scene(target: Path) -> None:
    """The drawing as a GeoTIFF."""
    with atomic(target) as draft:
        description = "Drawn by aslant demo; not a real place"
        save_geotiff(draw_scene(), draft, _PLACE, TIFFTAG_IMAGEDESCRIPTION=description)
