"""Drawn training data: bright bars with a blue front, on noise."""

import numpy as np
from PIL import Image, ImageDraw

from aslant import geometry
from aslant.training.tiles import Labels

# A network that learns the bars in seconds.
TINY = {"width": 0.25, "depth": 0.5, "crop": 96, "batch": 8, "rate": 1e-2, "heading_weight": 2}


def bars(rng, size=128, cell=64, lengths=(28, 48)):
    """(H, W, 3) pixels and (N, 4, 2) corners, whose first edge is the blue end."""
    centres = np.stack(np.meshgrid(*[np.arange(cell / 2, size, cell)] * 2), -1).reshape(-1, 2)
    centres += rng.uniform(-6, 6, centres.shape)
    long, headings = rng.uniform(*lengths, len(centres)), rng.uniform(-np.pi, np.pi, len(centres))
    corners = geometry.to_corners(np.c_[centres, long, long / 2.5, headings], headings)
    return paint(rng, (size, size), corners), corners


def paint(rng, size, corners):
    picture = Image.fromarray(rng.integers(20, 60, (size[1], size[0], 3), np.uint8))
    pen = ImageDraw.Draw(picture)
    for a, b, c, d in corners - 0.5:  # Pillow's coordinates are pixel centres
        pen.polygon([tuple(p) for p in (a, b, c, d)], (220, 220, 220))
        pen.polygon([tuple(p) for p in (a, b, b + (c - b) / 2, a + (d - a) / 2)], (120, 120, 250))
    return np.asarray(picture)


def write_labels(path, corners, name="bar"):
    path.write_text("".join(f"{' '.join(map(str, row.ravel()))} {name} 0\n" for row in corners))


def write_bars(folder, seed=0, **splits):
    rng = np.random.default_rng(seed)
    for split, count in (splits or {"train": 24, "val": 8}).items():
        (folder / split).mkdir(parents=True)
        for number in range(count):
            pixels, corners = bars(rng)
            Image.fromarray(pixels).save(folder / split / f"{split}{number}.png")
            write_labels(folder / split / f"{split}{number}.txt", corners)
    return folder


def labels_of(boxes, tiles=0, classes=0, headings=np.nan, ignored=False, keypoints=None):
    boxes = np.array(boxes, float).reshape(-1, 5)
    tiles, classes, headings, ignored = (
        np.broadcast_to(column, len(boxes)).copy() for column in (tiles, classes, headings, ignored)
    )
    keypoints = np.empty((len(boxes), 0, 2)) if keypoints is None else keypoints
    return Labels(tiles, boxes, classes, headings, ignored, keypoints)
