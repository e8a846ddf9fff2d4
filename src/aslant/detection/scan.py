"""The work on one scene: which windows to read, what to do with each, and the final objects."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from aslant import geometry
from aslant.arrays import Bools, Bytes, Floats
from aslant.card import PADDING
from aslant.detection.grid import Grid
from aslant.detection.merging import Sightings, merge
from aslant.detection.resolution import choose_scale
from aslant.detection.runtime import Infer
from aslant.detection.selection import wanted_windows
from aslant.detection.settings import RANKING_SCORE, Settings
from aslant.detection.sizing import largest_window
from aslant.imagery import MosaicSource, Scene, Source, Tone
from aslant.imagery.source import Pixels
from aslant.objects import Objects

_PIECE_SCORE_SHARE = 0.5  # a cut object scores low in some windows, and those pieces are needed
_SAMPLE_POINTS = np.array([(x, y) for x in (0, -1, 1) for y in (0, -1, 1)]) / 3  # centre first


class Scan:
    """`fetch` and `finish` belong to one thread; `look` may run in several at once."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self.source, self._settings = source, settings
        scale, self._scale_note = choose_scale(source.image, settings.card, settings.scale)
        self.scene = Scene(source, scale)
        self.grid = Grid.over(
            self.scene.whole, largest_window(self.scene, settings), settings.overlap
        )
        self.wanted = wanted_windows(self.grid, self.scene, settings)
        self._thresholds = settings.thresholds
        lowest = float(self._thresholds.min())
        self._min_score = min(
            max(lowest * _PIECE_SCORE_SHARE, min(lowest, RANKING_SCORE), 1e-9), 0.5
        )
        self.brightness: list[tuple[float, int]] = []

    @property
    def cache_bytes(self) -> int:
        """What GDAL must keep of a file stored in rows, or each window would decode them again."""
        return int(self.source.row_bytes * self.grid.height / self.scene.scale[1])

    @property
    def reads(self) -> int:
        """How often `fetch` ticks: twice a window where the tone takes a pass of its own."""
        return len(self.wanted) * (1 if self.source.dtype == np.uint8 else 2)

    def fetch(
        self, tick: Callable[[], None], tone: Tone | None = None
    ) -> Iterator[tuple[int, Pixels]]:
        """Each wanted window that holds any data, with its index. A given tone saves a pass."""
        if tone:
            self.scene.tone = tone
        else:
            self.scene.measure_tone([self.grid[index] for index in self.wanted], tick)
        for index in self.wanted:
            fetched = self.scene.fetch(self.grid[index])
            if fetched.valid is None or fetched.valid.any():
                yield index, fetched
            del fetched
            tick()

    def look(self, infer: Infer, index: int, fetched: Pixels) -> Sightings:
        """What the model sees in one window."""
        window = self.grid[index]
        pixels, valid = self.scene.render(window, fetched)
        sample = pixels[::16, ::16] if valid is None else pixels[::16, ::16][valid[::16, ::16]]
        self.brightness.append((float(sample.sum()), sample.size))
        card = self._settings.card
        width, height = card.window or (window.width, window.height)
        padded = _padded(pixels, (height, width, len(card.bands)))
        rows = infer(padded, self._min_score).astype(float)
        seen = Sightings.of(rows[np.isfinite(rows).all(1)], index)
        seen = seen.suppressed(card)
        if valid is not None:
            seen = seen.take(_on_data(seen.boxes, valid))
        seen.boxes[:, :2] += window[:2]
        seen.keypoints[:] += window[:2]
        return seen

    def finish(self, looks: list[Sightings]) -> Objects:
        """The scene's objects, best first, in the pixels of the file that holds each."""
        card, image = self._settings.card, self.source.image
        seen = merge(Sightings.join(looks, card.design.keypoints), self.grid, card)
        centres = seen.boxes[:, :2] / self.scene.scale
        keep = ((centres >= 0) & (centres < (image.width, image.height))).all(1)
        keep &= seen.scores >= self._thresholds[seen.labels]
        for polygons, inside in ((self._settings.area, True), (self._settings.exclude, False)):
            if polygons:
                keep[keep] = polygons.holds(image, centres[keep]) == inside
        seen = seen.take(keep)

        boxes = geometry.normalise(seen.boxes)
        directed = np.array([name in card.directed for name in card.classes])[seen.labels]
        corners = geometry.to_corners(boxes, np.where(directed, seen.headings, np.nan))
        corners, keypoints = corners / self.scene.scale, seen.keypoints / self.scene.scale
        headings = np.where(directed, geometry.heading_of(corners), np.nan)
        images, owners = [image], np.zeros(len(boxes), np.intp)
        if isinstance(self.source, MosaicSource):
            images, owners = self.source.parts, self.source.part_at(centres[keep])
            for points in (corners, keypoints):
                points -= self.source.places[owners, None, :2]
        columns = {"scores": seen.scores, "headings": headings, "image_ids": owners}
        found = Objects.of(corners, seen.labels, card.classes, images, **columns)
        return replace(found, keypoints=keypoints)

    def notes(self) -> Iterator[str]:
        """What the user should know about this scene, once all its windows are done."""
        card, rule = self._settings.card, self.scene.tone.rule
        total, count = np.sum([(0, 0), *self.brightness], 0)
        if not self.brightness:
            if self.wanted:
                yield "every pixel is nodata"
            return
        if self._scale_note:
            yield self._scale_note
        unlike = "unlike the model's training data"
        if rule not in card.trained_on:
            yield f"its values (scaled by the rule {rule!r}) are {unlike}"
        elif self.source.bands < len(card.bands):
            yield f"it has one band, {unlike} ({', '.join(card.bands)})"
        elif (
            count
            and not 0.5 * card.brightness[0] <= total / count <= (card.brightness[1] + 255) / 2
        ):
            tone = "dark" if total / count < card.brightness[0] else "bright"
            yield f"it is very {tone}, {unlike}; if that is undeclared fill, give --nodata"


def _padded(pixels: Bytes, shape: tuple[int, int, int]) -> Bytes:
    """Pixels in the model's shape. A single band is repeated for a model that takes more."""
    if pixels.shape == shape:
        return np.require(pixels, requirements=["C", "W"])
    padded = np.empty(shape, np.uint8)
    height, width, given = pixels.shape
    padded[height:] = padded[:height, width:] = PADDING
    if given == shape[2]:
        padded[:height, :width] = pixels
    else:
        for band in range(shape[2]):  # many times faster than broadcasting along so short an axis
            padded[:height, :width, band] = pixels[..., 0]
    return padded


def _on_data(boxes: Floats, valid: Bools) -> Bools:
    """False where a box's centre and most of it are nodata; a glint or shadow may be either."""
    along, across = (_SAMPLE_POINTS * boxes[:, None, 2:4]).transpose(2, 0, 1)
    cos, sin = np.cos(boxes[:, 4:]), np.sin(boxes[:, 4:])
    x = np.clip(boxes[:, :1] + along * cos - across * sin, 0, valid.shape[1] - 1)
    y = np.clip(boxes[:, 1:2] + along * sin + across * cos, 0, valid.shape[0] - 1)
    samples = valid[y.astype(np.intp), x.astype(np.intp)]
    return samples[:, 0] | (samples.mean(1) > 0.5)
