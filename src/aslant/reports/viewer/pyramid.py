"""An image's pixels as the page asks for them: one overview in strips, and finer levels in tiles.

Level n is reduced 2 ** n times. The page fetches the overview once and keeps it, so a large file
without overviews of its own is read through only once, and appears while that goes on.
"""

import math
from io import BytesIO

import numpy as np
import PIL.Image

from aslant.imagery import Image, Source, Tone, Window, measure_tone
from aslant.imagery.source import Pixels
from aslant.reports.pictures import as_picture

TILE = 512
_OVERVIEW_SIDE = 2560  # at most
_STRIP_PIXELS = 64_000_000  # of the source; other requests wait while one is read
_TONE_BLOCK, _TONE_BLOCKS = 1024, 8  # their side, and the most along each axis


class Pyramid:
    def __init__(self, image: Image) -> None:
        self.image = image
        excess = max(image.width, image.height) / _OVERVIEW_SIDE
        self.top_level = max(0, math.ceil(math.log2(excess)))
        # A power of two, so that strips end where the file's own blocks do.
        rows = min(TILE << self.top_level, max(1, _STRIP_PIXELS // image.width))
        self.strip_rows = 1 << max(self.top_level, rows.bit_length() - 1)

    def window(self, level: int, column: int, row: int) -> Window:
        """The source pixels of a tile, or at the top level those of a strip."""
        if level > self.top_level:
            raise IndexError(level)
        width = height = TILE << level
        if level == self.top_level:
            width, height = self.image.width, self.strip_rows
        window = Window(0, 0, width, height).moved(column * width, row * height)
        window = window.within(self.image.whole)
        if window.width <= 0 or window.height <= 0:
            raise IndexError((column, row))
        return window


def sampled_tone(source: Source) -> Tone:
    """From all of a small image, and from blocks spread over a large one, which need not wait."""

    def starts(side: int) -> list[int]:
        count = -(-side // _TONE_BLOCK)
        spread = np.linspace(0, count - 1, min(count, _TONE_BLOCKS))
        return [round(block) * _TONE_BLOCK for block in spread]

    image, block = source.image, Window(0, 0, _TONE_BLOCK, _TONE_BLOCK)
    blocks = [block.moved(x, y) for y in starts(image.height) for x in starts(image.width)]
    return measure_tone(source, [block.within(image.whole) for block in blocks])


def fetch(source: Source, window: Window, level: int) -> Pixels:
    """Skips pixels, or uses the file's overviews."""
    return source.read(window, (1 << level) // _averaged(level))


def _averaged(level: int) -> int:
    """The side of the block that makes one pixel. The coarsest levels must above all be quick."""
    return 2 if 0 < level < 4 else 1


def encode(pixels: Pixels, tone: Tone, level: int) -> tuple[bytes, str]:
    """What `fetch` gave, as a file and its media type. Invalid pixels are transparent."""
    picture = as_picture(tone.apply(pixels))
    if pixels.valid is not None:
        picture.putalpha(PIL.Image.fromarray(pixels.valid).convert("L"))
    picture, buffer = picture.reduce(_averaged(level)), BytesIO()
    if pixels.valid is None:
        picture.save(buffer, "JPEG", quality=95, subsampling=0)
        return buffer.getvalue(), "image/jpeg"
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue(), "image/png"
