"""Where an image's pixels lie on the map, and how large they are on the ground."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio.transform import Affine, GCPTransformer, RPCTransformer

from aslant.arrays import Floats

if TYPE_CHECKING:
    import pyproj

LON_LAT = "EPSG:4326"
_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # WGS 84
_SHORT = 3e-4  # radians of longitude and latitude; about 2 km


@dataclass(frozen=True, eq=False)
class Georeference:
    """An affine transform, ground control points or RPCs, and the CRS that they lead to."""

    crs: str | None  # WKT or an authority code; None if the file has coordinates but no CRS
    transform: Affine | None = None
    control_points: Any = None
    rpcs: Any = None

    @staticmethod
    def of(dataset: Any) -> "Georeference | None":
        if not dataset.transform.is_identity and not dataset.transform.is_degenerate:
            return Georeference(_wkt(dataset.crs), dataset.transform)
        points, crs = dataset.gcps
        if len(points) >= 3:
            return Georeference(_wkt(crs), control_points=points)
        return Georeference(LON_LAT, rpcs=dataset.rpcs) if dataset.rpcs else None

    @property
    def on_earth(self) -> bool:
        """Whether there is a way to longitude and latitude; not so on a site or scanner grid."""
        return self.crs is not None and _transformer(self.crs, LON_LAT) is not None

    def to_map(self, points: Floats, crs: str | None = None) -> Floats:
        """(..., 2) pixel positions as x and y in `crs`, by default the image's own."""
        x, y = points[..., 0].ravel(), points[..., 1].ravel()
        if self.transform is not None:
            a, b, c, d, e, f = self.transform[:6]
            x, y = a * x + b * y + c, d * x + e * y + f
        elif len(x):
            with self._gdal_transformer() as transformer:
                x, y = transformer.xy(y, x, np.full(len(x), self._height), offset="ul")
        mapped = np.stack([x, y], -1).reshape(points.shape)
        return mapped if crs is None or self.crs is None else reproject(mapped, self.crs, crs)

    def from_map(self, points: Floats, crs: str | None = None) -> Floats:
        """The reverse of `to_map`, for (N, 2) points."""
        x, y = (points if crs is None or self.crs is None else reproject(points, crs, self.crs)).T
        if self.transform is not None:
            a, b, c, d, e, f = (~self.transform)[:6]
            return np.stack([a * x + b * y + c, d * x + e * y + f], -1)
        with self._gdal_transformer() as transformer:
            rows, columns = transformer.rowcol(x, y, np.full(len(x), self._height), op=np.positive)
        return np.stack([columns, rows], -1)

    def of_window(self, left: int, top: int, scale: tuple[float, float]) -> "Georeference | None":
        """For a part of the image after resampling; None unless there is an affine transform."""
        if self.transform is None:
            return None
        return Georeference(
            self.crs, self.transform @ ~Affine.scale(*scale) @ Affine.translation(left, top)
        )

    @property
    def _height(self) -> float:
        """RPCs need a height, and with no terrain model the scene's mean is the best there is."""
        return self.rpcs.height_off if self.rpcs else 0.0

    def _gdal_transformer(self) -> Any:
        if self.rpcs:
            return RPCTransformer(self.rpcs, RPC_PIXEL_ERROR_THRESHOLD="0.001")
        # A spline passes through every point; a polynomial is off by many pixels on a SAR swath.
        return GCPTransformer(self.control_points, tps=4 < len(self.control_points) <= 500)

    def metres_per_pixel(self, x: float, y: float) -> tuple[float, float] | None:
        """The true size of the pixel at (x, y) along its two axes, if that can be known."""
        if not self.on_earth:
            return None
        steps = self.to_map(np.array([[x, y], [x + 1, y], [x, y + 1]]), LON_LAT)
        _, (across, down) = geodesics(steps[[0, 0]], steps[1:])
        return (float(across), float(down)) if across > 0 and down > 0 else None


def _wkt(crs: Any) -> str | None:
    return crs.to_wkt(version="WKT2_2019") if crs else None


def reproject(points: Floats, source: str, target: str) -> Floats:
    """(..., 2) points, easting or longitude first, in another CRS."""
    if source == target:
        return points
    transformer = _transformer(source, target)
    if transformer is None:
        raise ValueError("there is no transformation between the two coordinate systems")
    return np.stack(transformer.transform(points[..., 0], points[..., 1]), -1)


@lru_cache(64)
def _transformer(source: str, target: str) -> "pyproj.Transformer | None":
    import pyproj

    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError:
        return None


@cache
def same_crs(a: str | None, b: str | None) -> bool:
    import pyproj

    return a == b or bool(a and b and pyproj.CRS(a).equals(b, ignore_axis_order=True))


@np.errstate(invalid="ignore")  # beyond its projection, a point is infinite
def geodesics(start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Degrees from true north and metres, from each (N, 2) longitude and latitude to the next.

    Short ones go by Gauss's mid-latitude formula, which is faster and right to a millimetre.
    """
    east, north = np.radians(end - start).T
    latitude = np.radians(start[:, 1]) + north / 2
    sin = np.sin(latitude)
    squared = 1 - _ECCENTRICITY_SQUARED * sin * sin
    radius = _EQUATOR_RADIUS / np.sqrt(squared)
    x, y = radius * np.cos(latitude) * east, radius * (1 - _ECCENTRICITY_SQUARED) / squared * north
    bearings, metres = np.degrees(np.arctan2(x, y) - east * sin / 2), np.sqrt(x * x + y * y)
    bearings[bearings < 0] += 360
    if (far := np.abs(east) + np.abs(north) > _SHORT).any():
        import pyproj

        forward, _, metres[far] = pyproj.Geod(ellps="WGS84").inv(*start[far].T, *end[far].T)
        bearings[far] = np.asarray(forward) % 360
    return bearings, metres
