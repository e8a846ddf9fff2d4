"""The container for labels and detections alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from aslant import geometry
from aslant.arrays import Array, Bools, Floats, Ints
from aslant.imagery import Image
from aslant.imagery.georeference import LON_LAT, geodesics

_COLUMNS = ("corners", "labels", "scores", "headings", "difficult", "image_ids")


class Measures(NamedTuple):
    """Per object; NaN where its image is not placed on the Earth."""

    lon_lat: Floats  # (N, 4, 2) corners
    length: Floats  # metres along the longer side
    width: Floats
    bearing: Floats  # degrees from true north: of the heading, or else of the long side (< 180)


@dataclass(frozen=True, eq=False)
class Objects:
    """Objects in one image or many, as columns that stay aligned under indexing."""

    corners: Floats  # (N, 4, 2) in pixels, exactly as labelled or found
    labels: Ints  # indices into `classes`
    scores: Floats  # NaN for a label
    headings: Floats  # radians from +x, clockwise on screen; NaN for an object with no front
    difficult: Bools
    image_ids: Ints  # indices into `images`
    classes: tuple[str, ...]
    images: tuple[Image, ...]  # those without objects too

    @staticmethod
    def of(
        corners: Any, labels: Any, classes: Sequence[str], images: Sequence[Image], **columns: Any
    ) -> "Objects":
        """Builds the container; a column that is left out gets its neutral value."""
        corners = np.asarray(corners, float).reshape(-1, 4, 2)

        def column(values: Any, dtype: type) -> Array:
            return np.broadcast_to(np.asarray(values, dtype), len(corners)).copy()

        return Objects(
            corners,
            column(labels, np.intp),
            column(columns.get("scores", np.nan), float),
            column(columns.get("headings", np.nan), float),
            column(columns.get("difficult", False), bool),
            column(columns.get("image_ids", 0), np.intp),
            tuple(classes),
            tuple(images),
        )

    @staticmethod
    def join(parts: Sequence["Objects"], classes: Sequence[str]) -> "Objects":
        """Parts that share `classes` and have different images, as one."""
        if not parts:
            return Objects.of([], [], classes, [])
        columns = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _COLUMNS}
        first_ids = np.cumsum([0, *(len(part.images) for part in parts[:-1])])
        columns["image_ids"] += np.repeat(first_ids, [len(part) for part in parts])
        images = tuple(image for part in parts for image in part.images)
        return Objects(**columns, classes=tuple(classes), images=images)

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, selection: Any) -> "Objects":
        rows = [selection] if isinstance(selection, int | np.integer) else selection
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    @cached_property
    def boxes(self) -> Floats:
        """(N, 5): the smallest rectangle round each object's corners."""
        return geometry.from_corners(self.corners)

    @property
    def centres(self) -> Floats:
        return sum(self.corners[:, corner] for corner in range(4)) / 4  # type: ignore[return-value]

    @property
    def names(self) -> Array:
        """Each object's class name."""
        return np.array(self.classes, object)[self.labels]

    def counts(self) -> dict[str, int]:
        """Objects per class that has any, most first."""
        totals = np.bincount(self.labels, minlength=len(self.classes))
        return {
            self.classes[k]: int(totals[k]) for k in np.argsort(-totals, stable=True) if totals[k]
        }

    def rows_by_image(self) -> Iterator[tuple[Image, Ints]]:
        return zip(self.images, group_rows(self.image_ids, len(self.images)), strict=True)

    def map_corners(self, crs: str | None = None) -> Floats:
        """Corners in `crs`, by default each image's own; NaN where an image cannot be placed so."""
        mapped = np.full(self.corners.shape, np.nan)
        for image, rows in self.rows_by_image():
            place = image.georeference
            if len(rows) and place and (crs is None or place.on_earth):
                mapped[rows] = place.to_map(self.corners[rows], crs)
        return mapped

    @cached_property
    def measures(self) -> Measures:
        """Sizes and directions on the WGS 84 ellipsoid, so true in any projection."""
        lon_lat = self.map_corners(LON_LAT)
        if np.isnan(lon_lat).all():
            return Measures(lon_lat, *np.full((3, len(self)), np.nan))
        # Keep each object on one side of the antimeridian, so that its corners can be averaged.
        longitudes = lon_lat[..., 0]
        longitudes -= 360 * np.floor((longitudes[:, :1] + 180) / 360)
        longitudes -= 360 * np.round((longitudes - longitudes[:, :1]) / 360)
        a, b, c, d = lon_lat.transpose(1, 0, 2)
        forward, along = geodesics((c + d) / 2, (a + b) / 2)
        sideways, across = geodesics((d + a) / 2, (b + c) / 2)
        axis = np.where(along >= across, forward, sideways) % 180
        bearing = np.where(np.isnan(self.headings), axis, forward)
        return Measures(lon_lat, np.maximum(along, across), np.minimum(along, across), bearing)


def group_rows(ids: Ints, count: int) -> list[Ints]:
    """For each id below `count`, the rows that have it, in order."""
    ends = np.cumsum(np.bincount(ids, minlength=count))
    return np.split(np.argsort(ids, kind="stable"), ends[:-1]) if count else []
