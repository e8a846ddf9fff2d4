"""How large a window should be: large wastes little on overlap, but takes memory."""

from aslant.detection.grid import ALIGNMENT
from aslant.detection.settings import Settings
from aslant.imagery import Scene

_LARGEST = 4160, 2144
_FOR_POLYGONS = 1024, 1024  # small windows follow an outline closely
_SMALLEST_SIDE = 512  # saving memory stops here, before the overlap eats the window
_FETCH_BYTES = 38_000_000  # of source pixels behind one window
_ROW_CACHE_BYTES = 128_000_000  # of a file stored in rows, behind one row of windows


def largest_window(scene: Scene, settings: Settings) -> tuple[int, int]:
    """The most width and height, in scene pixels."""
    if settings.card.window:
        return settings.card.window[0], settings.card.window[1]
    if settings.window is not None:
        return settings.window, settings.window
    width, height = map(float, _FOR_POLYGONS if settings.area or settings.exclude else _LARGEST)
    source, (scale_x, scale_y) = scene.source, scene.scale
    if source.row_bytes:
        height = min(height, _ROW_CACHE_BYTES / source.row_bytes * scale_y)
    pixel_bytes = source.bands * source.dtype.itemsize / (scene.step**2 * scale_x * scale_y)
    pixel_bytes *= 2 if source.row_bytes else 1  # those are in the cache as well
    shrink = min(1, _FETCH_BYTES / (width * height * pixel_bytes)) ** 0.5
    least = max(_SMALLEST_SIDE, 2 * settings.overlap + ALIGNMENT)
    sides = [int(max(side * shrink, least)) // ALIGNMENT * ALIGNMENT for side in (width, height)]
    return sides[0], sides[1]
