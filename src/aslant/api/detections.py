"""What `Model.detect` returns."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aslant.arrays import Array, Floats, Ints
from aslant.detection.inputs import Input
from aslant.detection.settings import Settings
from aslant.errors import ImageError, OptionError
from aslant.files import PathLike, check_targets
from aslant.imagery import Image, gdal_settings, open_source
from aslant.labels.counts import write_counts
from aslant.labels.formats.map_output import geojson_text
from aslant.labels.writing import Output
from aslant.objects import Objects
from aslant.reports.preview import preview_files, write_preview


@dataclass(frozen=True)
class Job:
    """Where a set of detections came from."""

    settings: Settings
    inputs: Sequence[Input]
    files: Sequence[Path]  # everything that was read, which nothing may overwrite
    failures: Sequence[ImageError]


class Detections:
    """Objects found in one image or several; within an image, best first.

    Index it like an array, as in `found[found.scores > 0.5]`, to get a subset.
    """

    def __init__(self, objects: Objects, job: Job) -> None:
        self.objects, self._job = objects, job

    def __len__(self) -> int:
        return len(self.objects)

    def __getitem__(self, selection: Any) -> "Detections":
        return Detections(self.objects[selection], self._job)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {name}" for name, count in self.counts().items())
        return f"<Detections: {counts or 'none'}>"

    @property
    def boxes(self) -> Floats:
        """(N, 5): cx, cy, w, h in the image's pixels, and the angle in radians."""
        return self.objects.boxes

    @property
    def corners(self) -> Floats:
        """(N, 4, 2) in the image's pixels, clockwise. The first edge is the front, if known."""
        return self.objects.corners

    @property
    def scores(self) -> Floats:
        return self.objects.scores

    @property
    def labels(self) -> Ints:
        """Indices into `classes`."""
        return self.objects.labels

    @property
    def classes(self) -> tuple[str, ...]:
        """All the classes of the model."""
        return self.objects.classes

    @property
    def names(self) -> Array:
        """Each object's class name."""
        return self.objects.names

    @property
    def headings(self) -> Floats:
        """Radians from +x, clockwise on screen; NaN for classes that have no front."""
        return self.objects.headings

    @property
    def lengths(self) -> Floats:
        """Metres along the longer side; NaN without a georeference, like widths and bearings."""
        return self.objects.measures.length

    @property
    def widths(self) -> Floats:
        return self.objects.measures.width

    @property
    def bearings(self) -> Floats:
        """Degrees from true north: of the heading, or without one of the long side (below 180)."""
        return self.objects.measures.bearing

    @property
    def images(self) -> tuple[Image, ...]:
        """The images that were searched, each with its name, path and size."""
        return self.objects.images

    @property
    def image_ids(self) -> Ints:
        """Indices into `images`."""
        return self.objects.image_ids

    @property
    def failures(self) -> Sequence[ImageError]:
        """The images that could not be read."""
        return self._job.failures

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A GeoJSON FeatureCollection, in longitude and latitude."""
        return json.loads("".join(geojson_text(self.objects)))

    def counts(self) -> dict[str, int]:
        """Objects per class, most first."""
        return self.objects.counts()

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Writes the named format, or the one that the suffix stands for."""
        Output(Path(path), format).save(self.objects, self._job.files)

    def save_counts(self, path: PathLike) -> None:
        """Writes the count per class in each polygon of `area`, as .csv, .geojson or .gpkg."""
        settings = self._job.settings
        if settings.area is None:
            raise OptionError(f"{path}: counts per polygon need detect(..., area=...)")
        check_targets([Path(path)], self._job.files)
        write_counts(self.objects, settings.area, settings.classes or self.classes, Path(path))

    def save_preview(self, path: PathLike) -> None:
        """Draws the objects on their image. For several images, `path` is a folder."""
        given = dict(self._job.inputs)
        files = dict(zip(given, preview_files(list(given), Path(path)), strict=True))
        check_targets(files.values(), self._job.files)
        with gdal_settings():
            for image, rows in self.objects.rows_by_image():
                reading = self._job.settings.reading
                with closing(open_source(given[image.name], image.name, reading)) as source:
                    write_preview(source, self.objects[rows], files[image.name])
