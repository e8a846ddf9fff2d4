"""Decoded training images of any size, in one flat array, with their labels."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aslant.arrays import Array, Bools, Bytes, Floats, Ints
from aslant.card import PADDING
from aslant.errors import OutputError, cause_of


class Labels(NamedTuple):
    """In the pixels of the tile that holds each."""

    tiles: Ints
    boxes: Floats  # (N, 5), with w >= h
    classes: Ints
    headings: Floats  # NaN for none
    ignored: Bools  # neither an object to find nor background
    keypoints: Floats  # (N, K, 2), NaN for a point that is not marked

    def take(self, rows: Array) -> "Labels":
        return Labels._make(column[rows] for column in self)


class Tiles:
    """Each tile has a border of one pixel of padding, so that sampling needs no test for edges.

    With more than `memory` bytes of them, they lie in a nameless file in `scratch`.
    """

    def __init__(
        self,
        sizes: Sequence[tuple[int, int]] | Ints,
        bands: int,
        labels: Labels,
        memory: float = np.inf,
        scratch: Path | None = None,
    ) -> None:
        self.sizes, self.labels = np.array(sizes, np.intp).reshape(-1, 2), labels
        self.bands = bands
        self.starts = np.r_[0, np.cumsum((self.sizes + 2).prod(1))]
        shape = int(self.starts[-1]), bands
        self.streams = shape[0] * bands > memory
        self.pixels: Bytes
        if self.streams:
            self.pixels = _on_disk(shape, scratch or Path(tempfile.gettempdir()))
        else:
            self.pixels = np.empty(shape, np.uint8)
        for tile in range(len(self.sizes)):
            frame = self.bordered(tile)
            frame[[0, -1]] = frame[:, [0, -1]] = PADDING

    @staticmethod
    def of(images: Sequence[Bytes], labels: Labels) -> "Tiles":
        """From (H, W, bands) arrays."""
        tiles = Tiles([(i.shape[1], i.shape[0]) for i in images], images[0].shape[2], labels)
        for number, image in enumerate(images):
            tiles[number][:] = image
        return tiles

    def bordered(self, tile: int) -> Bytes:
        width, height = self.sizes[tile] + 2
        return self.pixels[self.starts[tile] : self.starts[tile + 1]].reshape(height, width, -1)

    def __getitem__(self, tile: int) -> Bytes:
        return self.bordered(tile)[1:-1, 1:-1]

    @property
    def areas(self) -> Ints:
        return self.sizes.prod(1)


def _on_disk(shape: tuple[int, int], folder: Path) -> Bytes:
    """Its room is taken at once, since a mapped file that meets a full disk ends the process."""
    size = shape[0] * shape[1]
    try:
        if shutil.disk_usage(folder).free < size:
            raise OSError("its disk has less free")
        with tempfile.TemporaryFile(dir=folder) as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            return np.memmap(file, np.uint8, "w+", shape=shape)
    except OSError as error:
        needed = f"the decoded images need {size / 1e9:.2g} GB"
        raise OutputError(f"{folder}: {needed}: {cause_of(error)}") from error
