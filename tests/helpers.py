"""What several test modules share."""

import numpy as np
import rasterio
import shapely
from hypothesis import strategies as st
from rasterio.transform import Affine

from aslant import geometry

UTM = {"crs": "EPSG:32631", "transform": Affine(0.25, 0, 500_000, 0, -0.25, 5_000_000)}
seeds = st.integers(0, 2**32 - 1)


def degrees(*boxes):
    """Boxes written with their angle in degrees."""
    return np.array(boxes, float) * [1, 1, 1, 1, np.pi / 180]


def random_boxes(rng, count, spread=100.0, sizes=(2.0, 60.0)):
    sides = np.exp(rng.uniform(*np.log(sizes), (count, 2)))
    return np.c_[rng.uniform(0, spread, (count, 2)), sides, rng.uniform(-7, 7, count)]


def shapely_iou(corners_a, corners_b):
    a, b = shapely.polygons(corners_a)[:, None], shapely.polygons(corners_b)[None]
    shared = shapely.area(shapely.intersection(a, b))
    return shared / (shapely.area(a) + shapely.area(b) - shared)


def share_found(wanted, found, threshold=0.5):
    """The share of `wanted` boxes that some box in `found` overlaps by more than `threshold`."""
    return (geometry.iou(wanted, found).max(1, initial=0) > threshold).mean()


def write_raster(path, pixels, driver="GTiff", **profile):
    """Writes (H, W) or (H, W, bands) pixels. Band properties such as `scales` are set after."""
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    names = ("colorinterp", "descriptions", "scales", "offsets", "units")
    later = {name: profile.pop(name) for name in names if name in profile}
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", driver, width, height, count, dtype=bands.dtype, **profile
    ) as out:
        for name, value in later.items():
            setattr(out, name, value)
        out.write(bands)
    return path
