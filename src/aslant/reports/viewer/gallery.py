"""The images on show. Each is opened, and its objects fetched, only when the page asks for it."""

import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeVar

import rasterio
from rasterio.env import set_gdal_config

from aslant.detection.inputs import Input
from aslant.detection.pipeline import Progress
from aslant.imagery import Image, ReadOptions, Source, Tone, gdal_settings, open_source
from aslant.imagery.source import Pixels
from aslant.objects import Objects
from aslant.reports.markings import class_colour
from aslant.reports.viewer import pyramid
from aslant.reports.viewer.overlay import Overlay

_KEPT_OVERLAYS = 8
# Formats that are stored in rows decode whole rows for a tile, which its neighbours need too.
_CACHED_ROWS, _LEAST_CACHE, _MOST_CACHE = 4096, 96 << 20, 256 << 20
Result = TypeVar("Result")
Check = Callable[[], None]  # raises once nobody waits for the result


@dataclass(frozen=True)
class Layer:
    """Detections or labels."""

    origin: str  # the model or the file
    classes: Sequence[str]
    of_image: Callable[[int, Progress], Objects | None]  # None where it says nothing of the image


@dataclass(frozen=True)
class Slider:
    lowest: float  # no detection scores less
    start: float | dict[str, float]  # one score for all classes, or one for each


class Gallery:
    """Its methods may be called from any thread, and raise IndexError for what is not there."""

    def __init__(
        self,
        inputs: Sequence[Input],
        reading: ReadOptions,
        found: Layer | None,
        truth: Layer | None,
        slider: Slider,
    ) -> None:
        self._inputs, self._reading, self._slider = inputs, reading, slider
        self._found, self._truth = found, truth
        layers = filter(None, (found, truth))
        self._classes = list(dict.fromkeys(name for layer in layers for name in layer.classes))
        self._open: dict[int, Source] = {}  # the latest one only
        self._tones: dict[int, Tone] = {}
        self._images: dict[int, Image] = {}
        self._overlays: dict[int, Overlay] = {}
        self._shares_done: dict[int, float] = {}
        self._finding_lock = Lock()
        self._reader = ThreadPoolExecutor(1, "aslant-viewer")  # a source belongs to one thread

    def contents(self) -> dict[str, Any]:
        start = self._slider.start
        starts = start if isinstance(start, dict) else dict.fromkeys(self._classes, start)
        return {
            "images": [entry.name for entry in self._inputs],
            "classes": [
                {"name": name, "colour": class_colour(n), "start": starts.get(name)}
                for n, name in enumerate(self._classes)
            ],
            "lowestScore": self._slider.lowest,
            "detections": self._found and self._found.origin,
            "labels": self._truth and self._truth.origin,
        }

    def describe(self, index: int) -> dict[str, Any]:
        image = self._image(index)
        levels, place = pyramid.Pyramid(image), image.georeference
        metres = place and place.metres_per_pixel(image.width / 2, image.height / 2)
        return {
            "width": image.width,
            "height": image.height,
            "metresPerPixel": metres and metres[0],
            "tile": pyramid.TILE,
            "topLevel": levels.top_level,
            "stripRows": levels.strip_rows,
        }

    def pixels(
        self, index: int, level: int, column: int, row: int, check: Check
    ) -> tuple[bytes, str]:
        window = pyramid.Pyramid(self._image(index)).window(level, column, row)

        def fetch(source: Source) -> Pixels:
            check()
            if index not in self._tones:
                self._tones[index] = pyramid.sampled_tone(source)
            return pyramid.fetch(source, window, level)

        fetched = self._read(index, fetch)
        return pyramid.encode(fetched, self._tones[index], level)

    def shapes(self, index: int, check: Check) -> bytes:
        """One float32, 1 if detections were compared with labels, and then the overlay's table."""
        overlay = self._overlay(index, check)
        return struct.pack("<f", overlay.compared) + overlay.table(self._classes)

    def details(self, index: int, row: int, check: Check) -> dict[str, Any]:
        return self._overlay(index, check).details(row)

    def share_done(self, index: int) -> float:
        return self._shares_done.get(index, 0.0)

    def close(self) -> None:
        """Waits for work in progress, which `check` cuts short."""
        with self._finding_lock:
            self._reader.shutdown()
            self._close_source()

    def _close_source(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _read(self, index: int, work: Callable[[Source], Result]) -> Result:
        name, given = self._inputs[index]

        def run() -> Result:
            # GDAL never frees some memory for each JPEG block that it decodes at a reduced size.
            with gdal_settings(None), rasterio.Env(GTIFF_IMPLICIT_JPEG_OVR=False):
                if index not in self._open:
                    self._close_source()
                    self._open[index] = open_source(given, name, self._reading)
                    rows = self._open[index].row_bytes * _CACHED_ROWS
                    set_gdal_config("GDAL_CACHEMAX", min(_LEAST_CACHE + rows, _MOST_CACHE))
                return work(self._open[index])

        return self._reader.submit(run).result()

    def _image(self, index: int) -> Image:
        if index not in self._images:
            self._images[index] = self._read(index, lambda source: source.image)
        return self._images[index]

    def _overlay(self, index: int, check: Check) -> Overlay:
        def progress(share: float) -> None:
            self._shares_done[index] = share
            check()

        image = self._image(index)
        with self._finding_lock:
            if index not in self._overlays:
                progress(0)
                found, truth = (
                    layer.of_image(index, progress) if layer else None
                    for layer in (self._found, self._truth)
                )
                self._overlays[index] = Overlay(image, found, truth)
                if len(self._overlays) > _KEPT_OVERLAYS:
                    del self._overlays[next(iter(self._overlays))]
            return self._overlays[index]
