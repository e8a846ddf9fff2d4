"""A source as a model sees it: resampled, in 8 bits, with square pixels."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import PIL.Image

from aslant.arrays import Bools, Bytes
from aslant.imagery.source import Image, Pixels, Source, Window
from aslant.imagery.tone import Tone, measure_tone

_Box = tuple[float, float, float, float]


class Scene:
    """Windows are in scene pixels, of which `scale` go to one pixel of the source along x and y.

    `fetch` does the I/O and belongs to one thread; `render` may run in any.
    """

    def __init__(self, source: Source, scale: tuple[float, float] = (1.0, 1.0)) -> None:
        self.source, self.tone = source, Tone()
        self.whole, self.scale = self.extent(source.image, scale)
        # Skip source pixels, or use overviews, but leave a factor of two for the filter.
        self.step = max(1, int(0.5 / max(self.scale)))

    @staticmethod
    def extent(image: Image, scale: tuple[float, float]) -> tuple[Window, tuple[float, float]]:
        """The resampled image, and the scale that its whole pixels come to."""
        width = max(1, round(image.width * scale[0]))
        height = max(1, round(image.height * scale[1]))
        return Window(0, 0, width, height), (width / image.width, height / image.height)

    def measure_tone(
        self, windows: Sequence[Window], tick: Callable[[], None] | None = None
    ) -> None:
        """Fixes the scene's tone from the windows that will be used."""
        stored = [self._stored_window(window) for window in windows]
        self.tone = measure_tone(self.source, stored, self.step, tick)

    def fetch(self, window: Window) -> Pixels:
        return self.source.read(self._stored_window(window), self.step)

    def render(self, window: Window, fetched: Pixels) -> tuple[Bytes, Bools | None]:
        """The part of `window` inside the scene: (H, W, bands) pixels and which are valid."""
        pixels, valid = self.tone.apply(fetched), fetched.valid
        if self.scale == (1, 1):
            return pixels, valid
        window, stored = window.within(self.whole), self._stored_window(window)
        height, width = pixels.shape[:2]
        left, top, right, bottom = self._in_source(window)
        per_x, per_y = width / stored.width, height / stored.height
        box = (
            (left - stored.left) * per_x,
            (top - stored.top) * per_y,
            min((right - stored.left) * per_x, width),
            min((bottom - stored.top) * per_y, height),
        )
        size, methods = (window.width, window.height), PIL.Image.Resampling
        if valid is not None:
            mask = PIL.Image.fromarray(valid.view(np.uint8))
            valid = np.asarray(mask.resize(size, methods.NEAREST, box)) > 0
        return through_pillow(pixels, lambda part: part.resize(size, methods.BICUBIC, box)), valid

    def _in_source(self, window: Window) -> _Box:
        x, y = self.scale
        return window.left / x, window.top / y, window.right / x, window.bottom / y

    def _stored_window(self, window: Window) -> Window:
        """The source pixels behind `window`, and those that the resampling filter reaches."""
        left, top, right, bottom = self._in_source(window.within(self.whole))
        reach = 0 if self.scale == (1, 1) else 2 * max(1, 1 / min(self.scale))
        low = (math.floor(edge - reach) for edge in (left, top))
        high = (math.ceil(edge + reach) for edge in (right, bottom))
        return Window(*low, *high).within(self.source.image.whole)


def through_pillow(pixels: Bytes, change: Callable[[PIL.Image.Image], PIL.Image.Image]) -> Bytes:
    """(H, W, bands) pixels, changed as one RGB picture, or else band by band."""
    parts = [pixels] if pixels.shape[2] == 3 else list(pixels.transpose(2, 0, 1))
    changed = [np.asarray(change(PIL.Image.fromarray(np.ascontiguousarray(p)))) for p in parts]
    return changed[0] if pixels.shape[2] == 3 else np.dstack(changed)
