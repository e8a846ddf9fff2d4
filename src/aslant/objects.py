"""The container for labels and detections alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from aslant import geometry
from aslant.arrays import Array, Bools, Bytes, Floats, Ints
from aslant.imagery import Image
from aslant.imagery.georeference import LON_LAT, geodesics

CUT = 2  # DOTA's difficulty for an object of which too little is inside a tile
_COLUMNS = (
    "corners",
    "labels",
    "scores",
    "headings",
    "difficulty",
    "image_ids",
    "lines",
    "keypoints",
)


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
    difficulty: Bytes  # 0, or else the object is ignored in scoring
    image_ids: Ints  # indices into `images`
    lines: Ints  # where in its label file each stands; 0 for none
    keypoints: Floats  # (N, K, 2), NaN for a point that is not marked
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
            column(columns.get("difficulty", 0), np.uint8),
            column(columns.get("image_ids", 0), np.intp),
            column(columns.get("lines", 0), np.intp),
            np.empty((len(corners), 0, 2)),
            tuple(classes),
            tuple(images),
        )

    @staticmethod
    def join(parts: Sequence["Objects"], classes: Sequence[str] = ()) -> "Objects":
        """Parts with different images, as one. Classes are matched by name; `classes` go first."""
        if not parts:
            return Objects.of([], [], classes, [])
        everyone = dict.fromkeys([*classes, *(name for part in parts for name in part.classes)])
        names = {name: index for index, name in enumerate(everyone)}
        columns = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _COLUMNS}
        columns["labels"] = np.concatenate(
            [np.array([names[n] for n in p.classes], np.intp)[p.labels] for p in parts]
        )
        first_ids = np.cumsum([0, *(len(part.images) for part in parts[:-1])])
        columns["image_ids"] += np.repeat(first_ids, [len(part) for part in parts])
        images = tuple(image for part in parts for image in part.images)
        return Objects(**columns, classes=tuple(names), images=images)

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, selection: Any) -> "Objects":
        rows = [selection] if isinstance(selection, int | np.integer) else selection
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def of_images(self, wanted: Sequence[bool] | Bools) -> "Objects":
        """Only the images that are wanted, with their objects."""
        keep = np.array(wanted, bool)
        if keep.all():
            return self
        kept = self[keep[self.image_ids]]
        images = tuple(image for image, chosen in zip(self.images, keep, strict=True) if chosen)
        return replace(kept, image_ids=(np.cumsum(keep) - 1)[kept.image_ids], images=images)

    def with_equal_images_joined(self) -> "Objects":
        """Makes one image of a file that several label files of one split speak of."""
        first: dict[object, int] = {}
        same = [
            first.setdefault((str(i.path), i.split) if i.path else n, n)
            for n, i in enumerate(self.images)
        ]
        if len(first) == len(same):
            return self
        ids = np.array(same, np.intp)
        return replace(self, image_ids=ids[self.image_ids]).of_images(ids == np.arange(len(ids)))

    def facing(self, directions: Floats) -> "Objects":
        """With the edge nearest each direction as the front, and first. NaN leaves it without."""
        if np.isnan(directions).all():
            return self
        a, b, c, d = self.corners.transpose(1, 0, 2)
        cos, sin = np.cos(directions), np.sin(directions)
        with np.errstate(invalid="ignore"):
            first, second = (
                np.nan_to_num((x * cos + y * sin) / np.sqrt(x * x + y * y), copy=False)
                for x, y in ((a + b - c - d).T, (b + c - d - a).T)
            )
        # Opposite edges face opposite ways.
        edges = np.where(np.abs(first) >= np.abs(second), 2 * (first < 0), 1 + 2 * (second < 0))
        corners, rows = self.corners.copy(), np.flatnonzero(edges)
        corners[rows] = self.corners[rows[:, None], (edges[rows, None] + np.arange(4)) % 4]
        return replace(self, corners=corners).with_first_edge_as_front(np.isfinite(directions))

    def with_first_edge_as_front(self, where: Bools | bool = True) -> "Objects":
        return replace(self, headings=np.where(where, geometry.heading_of(self.corners), np.nan))

    def with_corners(self, corners: Floats) -> "Objects":
        """After a move, turn or resampling; headings follow."""
        return replace(self, corners=corners).with_first_edge_as_front(np.isfinite(self.headings))

    def with_cut_marked(self, cut: Bools) -> "Objects":
        return replace(self, difficulty=np.where(cut, CUT, self.difficulty).astype(np.uint8))

    def in_labelled_area(self) -> Bools:
        """Whether each centre lies where its image's labels are complete."""
        inside = np.ones(len(self), bool)
        if any(image.area is not None for image in self.images):
            centres = self.centres
            for image, rows in self.rows_by_image():
                if image.area is not None:
                    inside[rows] = shapely.intersects_xy(image.area, centres[rows])
        return inside

    def problem_place(self, row: int) -> tuple[Path, int]:
        """The file and line that an object was read from."""
        image = self.images[self.image_ids[row]]
        return image.label_file or Path(image.name), int(self.lines[row])

    @property
    def difficult(self) -> Bools:
        return self.difficulty != 0

    @property
    def are_detections(self) -> bool:
        """Whether all have scores. No objects count as detections unless they came from labels."""
        return bool(np.isfinite(self.scores).all()) and (
            len(self) > 0 or not any(i.label_file for i in self.images)
        )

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

    @property
    def image_sizes(self) -> Floats:
        """(N, 2): the width and height of each object's image."""
        sizes = np.array([(image.width, image.height) for image in self.images], float)
        return sizes.reshape(-1, 2)[self.image_ids]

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
        mapped[np.isinf(mapped)] = np.nan  # beyond where the projection holds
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
