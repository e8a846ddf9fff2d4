"""What `Model.detect` returns."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

from aslant.api.conversions import as_geodataframe, as_supervision
from aslant.arrays import Array, Floats, Ints
from aslant.detection.inputs import Input
from aslant.detection.settings import Settings
from aslant.errors import ImageError, OptionError
from aslant.files import PathLike, atomic, check_targets
from aslant.imagery import Image, Source, gdal_settings, open_source
from aslant.labels.counts import write_counts
from aslant.labels.formats.map_output import geojson_parts
from aslant.labels.writing import Output
from aslant.objects import Objects
from aslant.reports.crops import check_crops_folder, crop_names, write_crops
from aslant.reports.markings import with_caption, with_legend
from aslant.reports.pictures import side_by_side
from aslant.reports.preview import drawn_on, preview_files, write_preview

_NOTEBOOK_SIDE, _NOTEBOOK_IMAGES, _NOTEBOOK_COLUMNS = 1024, 6, 3


@dataclass(frozen=True)
class Job:
    """Where a set of detections came from."""

    settings: Settings
    inputs: Sequence[Input]
    files: Sequence[Path]  # everything that was read, which nothing may overwrite
    failures: Sequence[ImageError]

    @cached_property
    def given(self) -> dict[str, Any]:
        """The path, dataset or array behind each image's name."""
        return dict(self.inputs)


class Detections:
    """Objects found in one image or several; within an image, best first.

    Index it like an array, as in `found[found.scores > 0.5]`, to get a subset.
    """

    def __init__(self, objects: Objects, job: Job) -> None:
        self.objects, self.job = objects, job

    def __len__(self) -> int:
        return len(self.objects)

    def __getitem__(self, selection: Any) -> "Detections":
        return Detections(self.objects[selection], self.job)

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
    def keypoints(self) -> Floats:
        """(N, K, 2) in the image's pixels. K is 0 unless the model was trained with keypoints."""
        return self.objects.keypoints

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
        return self.job.failures

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A GeoJSON FeatureCollection, in longitude and latitude."""
        return json.loads(b"".join(geojson_parts(self.objects)))

    def counts(self) -> dict[str, int]:
        """Objects per class, most first."""
        return self.objects.counts()

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Writes the named format, or the one that the suffix stands for."""
        Output(Path(path), format).save(self.objects, self.job.files)

    def save_counts(self, path: PathLike) -> None:
        """Writes the count per class in each polygon of `area`, as .csv, .geojson or .gpkg."""
        settings = self.job.settings
        if settings.area is None:
            raise OptionError(f"{path}: counts per polygon need detect(..., area=...)")
        check_targets([Path(path)], self.job.files)
        write_counts(self.objects, settings.area, settings.classes or self.classes, Path(path))

    def save_preview(self, path: PathLike) -> None:
        """Draws the objects on their image. For several images, `path` is a folder."""
        names = [entry.name for entry in self.job.inputs]
        files = dict(zip(names, preview_files(names, Path(path)), strict=True))
        check_targets(files.values(), self.job.files)
        for image, rows in self.objects.rows_by_image():
            with self._opened(image) as source:
                write_preview(source, self.objects[rows], files[image.name])

    def save_crops(self, folder: PathLike, margin: int = 0) -> list[Path]:
        """Cuts each object out, front up, with `margin` pixels round it, into a new folder.

        Returns the files in the order of the objects.
        """
        if margin < 0:
            raise OptionError(f"the margin must be 0 or more pixels, not {margin}")
        check_crops_folder(Path(folder))
        names = crop_names(self.objects, len(self.job.settings.card.bands))
        with atomic(Path(folder)) as draft:
            draft.mkdir()
            for image, rows in self.objects.rows_by_image():
                if len(rows):
                    with self._opened(image) as source:
                        files = [draft / names[row] for row in rows]
                        write_crops(source, self.corners[rows], files, margin)
        return [Path(folder) / name for name in names]

    def to_geodataframe(self) -> Any:
        """With the fields of a map layer; in pixels if no image has a georeference."""
        return as_geodataframe(self.objects)

    def to_supervision(self) -> Any:
        """The objects of one image as `supervision.Detections`, with their oriented corners."""
        return as_supervision(self.objects)

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows: the first images that have objects, and the counts of all."""
        groups = list(self.objects.rows_by_image())
        groups = ([group for group in groups if len(group[1])] or groups)[:_NOTEBOOK_IMAGES]
        cell = _NOTEBOOK_SIDE // min(len(groups), _NOTEBOOK_COLUMNS)
        pictures = []
        try:
            for image, rows in groups:
                with self._opened(image) as source:
                    picture = drawn_on(source, self.objects[rows], cell - 2 * (len(groups) > 1))
                pictures.append(with_caption(picture, image.name) if self.images[1:] else picture)
        except ImageError:  # moved or closed since, which leaves the text form
            return None
        sheet = side_by_side(pictures, cell, _NOTEBOOK_COLUMNS) if pictures[1:] else pictures[0]
        with_legend(sheet, self.objects).save(buffer := BytesIO(), "PNG", compress_level=1)
        return buffer.getvalue()

    @contextmanager
    def _opened(self, image: Image) -> Iterator[Source]:
        """An image's pixels, read as the model read them."""
        given, reading = self.job.given[image.name], self.job.settings.reading
        with gdal_settings(), closing(open_source(given, image.name, reading)) as source:
            yield source
