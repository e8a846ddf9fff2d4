"""From a plan to tensors: the warp and the colours, on the device that trains."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aslant.arrays import Array, Bytes, Ints
from aslant.models.detector import as_input
from aslant.training.sampling import Pieces, Plan
from aslant.training.tiles import Tiles
from aslant.training.warping import warp_on_device, warp_on_host

_FEWEST_ROWS = 256


class Targets(NamedTuple):
    """The M objects of a batch. Rows that only fill it up have no bounds, so nothing is in them."""

    images: Tensor
    classes: Tensor
    wanted: Tensor  # False for one to ignore
    boxes: Tensor
    bounds: Tensor  # of the piece of the mosaic that shows it
    headings: Tensor
    keypoints: Tensor

    @staticmethod
    def of(table: Tensor) -> "Targets":
        images, classes, wanted, headings = table[:, :4].unbind(1)
        keypoints = table[:, 13:].unflatten(1, (-1, 2))
        boxes, bounds = table[:, 4:9], table[:, 9:13]
        return Targets(
            images.long(), classes.long(), wanted > 0, boxes, bounds, headings, keypoints
        )


def target_table(plan: Plan, static: bool) -> Array:
    """A row an object. `static` fills up to a power of two, so that few shapes ever occur."""
    labels, count = plan.labels, len(plan.bounds)
    points = labels.keypoints.reshape(count, 2 * labels.keypoints.shape[1])
    first = labels.tiles, labels.classes, ~labels.ignored, labels.headings
    rows = max(_FEWEST_ROWS, 1 << (count - 1).bit_length()) if static else max(1, count)
    table = np.zeros((rows, 13 + points.shape[1]), np.float32)
    table[:count] = np.column_stack([*first, labels.boxes, plan.bounds, points])
    table[count:, 6:8] = 1  # a size, so that no loss divides by zero
    return table


class Staged(NamedTuple):
    """A batch on its way to the device."""

    plan: Plan
    pixels: Tensor | None  # only what its pieces read, where the tiles are not on the device
    places: Tensor  # (pieces, 3): a piece's start in the pixels, and its tile's width and height
    maps: Tensor  # (pieces, 8): the 2x3 matrix from crop to tile, gain and saturation
    table: Tensor


class Batcher:
    """`stage` is the host's part, and may run a batch ahead in another thread."""

    def __init__(self, tiles: Tiles, device: torch.device, resident: bool, static: bool) -> None:
        self._tiles, self._device, self._static = tiles, device, static
        self._pixels = torch.from_numpy(tiles.pixels).to(device) if resident else None

    def stage(self, plan: Plan) -> Staged:
        pieces, pixels = plan.pieces, None
        starts, sizes = self._tiles.starts[pieces.tiles], self._tiles.sizes[pieces.tiles] + 2
        sources = pieces.sources + 0.5  # as indices of pixel centres in the bordered tile
        if self._pixels is None:
            copied, starts, sizes, corners = self._cut_out(pieces, sources, sizes)
            pixels, sources = self._pinned(copied), sources - corners
        inverse = pieces.inverse
        origins = sources + (inverse @ (0.5 - pieces.middles)[..., None])[..., 0]
        maps = np.c_[inverse[:, 0], origins[:, 0], inverse[:, 1], origins[:, 1], plan.colours]
        arrays = np.c_[starts, sizes], maps.astype(np.float32), target_table(plan, self._static)
        return Staged(plan, pixels, *map(self._pinned, arrays))

    def _pinned(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor.pin_memory() if self._device.type == "cuda" else tensor

    def _cut_out(self, pieces: Pieces, at: Array, sizes: Ints) -> tuple[Bytes, Ints, Ints, Ints]:
        low = np.clip(np.floor(at - pieces.reach) - 1, 0, sizes - 2).astype(np.intp)
        high = np.clip(np.ceil(at + pieces.reach) + 2, low + 2, sizes).astype(np.intp)
        windows, rows = np.unique(np.c_[pieces.tiles, low, high], axis=0, return_inverse=True)
        parts = [
            self._tiles.bordered(tile)[top:bottom, left:right].reshape(-1, self._tiles.bands)
            for tile, left, top, right, bottom in windows.tolist()
        ]
        starts = np.cumsum([0, *map(len, parts)])
        return np.concatenate(parts), starts[rows.ravel()], high - low, low

    def finish(self, staged: Staged) -> tuple[Tensor, Tensor]:
        """The network's input, and the table of targets."""
        frame = staged.plan.size, *staged.plan.split
        pixels = self._pixels if staged.pixels is None else staged.pixels
        assert pixels is not None
        pixels, places, maps, table = (
            part.to(self._device, non_blocking=True) for part in (pixels, *staged[2:])
        )
        warp = warp_on_host if self._device.type == "cpu" else warp_on_device
        return as_input(warp(pixels, places, maps, *frame)), table
