"""What small windows lose or repeat, against one whole window: python benchmarks/seams.py"""

import warnings

import numpy as np
import rasterio
from common import data_folder

import aslant
from aslant import geometry

CONFIDENT = 0.5
OFFSETS = (0, 64, 128, 192, 256, 320)  # cut from the top left, which moves every seam


def compare(model, pixels):
    """Confident objects in one window, how many 512 px windows find, their total and repeats."""
    whole = model.detect(pixels, score=CONFIDENT, window=8192)
    tiled = model.detect(pixels, window=512)
    alike = whole.labels[:, None] == tiled.labels
    found = ((geometry.iou(whole.boxes, tiled.boxes) * alike).max(1, initial=0) > 0.5).sum()
    # A repeat lies mostly inside a better box of its class, as a stub would.
    ious, areas = geometry.iou(tiled.boxes, tiled.boxes), tiled.boxes[:, 2:4].prod(1)
    shared = ious * (areas[:, None] + areas) / (1 + ious)
    nested = (shared > 0.5 * np.minimum(areas[:, None], areas)) & (
        tiled.labels[:, None] == tiled.labels
    )
    return np.array([len(whole), found, len(tiled), np.triu(nested, 1).any(0).sum()])


def measure(model, data):
    for path in [*sorted((data / "dota-scenes/images").iterdir()), data / "geotiff/marina.tif"]:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
            pixels = file.read()
        yield path.name, np.array([compare(model, pixels[:, k:, k:]) for k in OFFSETS])


if __name__ == "__main__":
    results = dict(measure(aslant.load("aerial", "cpu"), data_folder()))
    results["all"] = sum(results.values())
    for name, counts in results.items():
        confident, found, total, repeats = counts.sum(0)
        print(
            f"{name}: {found / confident:.1%} of {confident:,} found "
            f"(worst offset {(counts[:, 1] / counts[:, 0]).min():.1%}), "
            f"{repeats / total:.2%} repeats"
        )
