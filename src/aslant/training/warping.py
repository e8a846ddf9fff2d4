"""The pixels of a batch: one bilinear warp with its colours, for a GPU and for a CPU.

`places` and `maps` are those of `Staged`. Both functions give (N, size, size, bands) values from 0
to 255. Whole tensors suit a GPU, but on a CPU one pass over the pixels is many times faster.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from aslant.arrays import Array, Bytes, Ints
from aslant.geometry.jit import inlined, kernel

_F = np.float32


def warp_on_device(
    pixels: Tensor, places: Tensor, maps: Tensor, size: int, x: int, y: int
) -> Tensor:
    crops = pixels.new_empty((len(maps) // 4, size, size, pixels.shape[1]), dtype=torch.float32)
    steps = torch.arange(size, device=pixels.device, dtype=torch.float32)
    for quarter in range(4):
        columns = slice(x, None) if quarter % 2 else slice(x)
        rows = slice(y, None) if quarter // 2 else slice(y)
        grid = steps[columns], steps[rows, None]
        crops[:, rows, columns] = _warp(pixels, places[quarter::4], maps[quarter::4], *grid)
    return crops.clamp_(0, 255)


def _warp(pixels: Tensor, places: Tensor, maps: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Bilinear samples from the flat pixels. `grid_sample` would need tiles of one size."""
    start, width, height = places.T[..., None, None]
    a, b, c, d, e, f, gain, saturation = maps.T[..., None, None]
    across = (a * x + (b * y + c)).clamp_(min=0).clamp_(max=(width - 1).float())
    down = (d * x + (e * y + f)).clamp_(min=0).clamp_(max=(height - 1).float())
    left = across.floor().clamp_(max=(width - 2).float())
    top = down.floor().clamp_(max=(height - 2).float())
    upper = (top.long() * width).add_(left.long()).add_(start)
    along, bands = across.sub_(left).flatten(), pixels.shape[1]

    def row_at(index: Tensor) -> Tensor:
        first, second = (
            pixels[side:].index_select(0, index.flatten()).T.float() for side in (0, 1)
        )
        return torch.lerp(first, second, along)

    values = row_at(upper).lerp_(row_at(upper + width), down.sub_(top).flatten())
    values = values.unflatten(1, upper.shape)
    if bands == 3:
        values = values.lerp_((values[0] + values[1]).add_(values[2]).div_(3), 1 - saturation)
    return values.mul_(gain).permute(1, 2, 3, 0)


def warp_on_host(pixels: Tensor, places: Tensor, maps: Tensor, size: int, x: int, y: int) -> Tensor:
    crops = torch.empty(len(maps) // 4, size, size, bands := pixels.shape[1])
    lines, flat = crops.flatten(2).numpy(), pixels.flatten().numpy()
    _fill(lines, flat, places.numpy(), maps.numpy(), x, y, bands)
    return crops


@kernel
def _fill(lines: Array, flat: Bytes, places: Ints, maps: Array, x: int, y: int, bands: int) -> None:
    size = lines.shape[1]
    at, along, down = np.empty(size, np.uint64), np.empty(size, _F), np.empty(size, _F)
    for piece in range(len(maps)):
        start, width, height = places[piece]
        a, b, c, d, e, f, gain, saturation = maps[piece]
        first, count = (x, size - x) if piece % 2 else (0, x)
        right, below = np.uint64(bands), np.uint64(width * bands)
        for row in range(y, size) if piece // 2 % 2 else range(y):
            for n in range(count):  # apart from the reading, so that it is vectorised
                u = min(max(a * _F(first + n) + (b * _F(row) + c), _F(0)), _F(width - 1))
                v = min(max(d * _F(first + n) + (e * _F(row) + f), _F(0)), _F(height - 1))
                left, top = min(np.int32(u), width - 2), min(np.int32(v), height - 2)
                at[n] = (start + top * width + left) * bands
                along[n], down[n] = u - _F(left), v - _F(top)
            line = lines[piece // 4, row, first * bands : (first + count) * bands]
            if bands == 3:
                for n in range(count):
                    i, p, q = at[n], along[n], down[n]
                    red = _between(flat, i, right, below, p, q)
                    green = _between(flat, i + np.uint64(1), right, below, p, q)
                    blue = _between(flat, i + np.uint64(2), right, below, p, q)
                    grey = (red + green + blue) * (_F(1) - saturation) * _F(1 / 3)
                    line[3 * n] = red * saturation + grey
                    line[3 * n + 1] = green * saturation + grey
                    line[3 * n + 2] = blue * saturation + grey
            else:
                for n in range(count):
                    for band in range(bands):
                        i = at[n] + np.uint64(band)
                        line[n * bands + band] = _between(flat, i, right, below, along[n], down[n])
            for n in range(len(line)):
                line[n] = min(max(line[n] * gain, _F(0)), _F(255))


@inlined
def _between(flat: Bytes, at: Any, right: Any, below: Any, along: Any, down: Any) -> Any:
    """Indices are unsigned, which spares numba a test for negative ones."""
    upper, lower = _F(flat[at]), _F(flat[at + below])
    upper += (_F(flat[at + right]) - upper) * along
    lower += (_F(flat[at + below + right]) - lower) * along
    return upper + (lower - upper) * down
