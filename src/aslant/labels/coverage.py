"""Where labels are complete. Nothing outside that area is background."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from aslant import geometry
from aslant.arrays import Floats
from aslant.errors import LabelError
from aslant.imagery import Image
from aslant.labels.dataset import Dataset
from aslant.labels.polygons import Polygons
from aslant.labels.problems import Problem

_CELL = 512  # pixels; labels in touching cells belong to one patch
_WELL_COVERED = 0.5
_MARGIN = 32  # pixels round a patch that whoever labelled it will have seen


def within_polygons(dataset: Dataset, polygons: Polygons) -> Dataset:
    """Limits each image to the polygons. Images and labels outside them are left out."""
    dataset = dataset.measured(georeference=True)
    images = [replace(image, area=polygons.area_in(image)) for image in dataset.objects.images]
    objects = replace(dataset.objects, images=tuple(images))
    inside = objects.in_labelled_area()
    kept = objects[inside].of_images(
        [image.area is not None and image.area.area > 0 for image in images]
    )
    if not kept.images:
        raise LabelError(f"{polygons.name}: lies on none of the labelled images")
    message = f"left out: its centre is outside {polygons.name}"
    outside = [objects.problem_place(row) for row in np.flatnonzero(~inside).tolist()]
    problems = [Problem("outside the area", file, line, message) for file, line in outside]
    return replace(
        dataset,
        objects=kept,
        problems=(*dataset.problems, *problems),
        files=(*dataset.files, *polygons.files),
    )


def round_labelled_patches(dataset: Dataset) -> Dataset:
    """Limits each raster whose labels cover little of it to the patches that hold them."""
    images, problems = [], list(dataset.problems)
    for image, rows in dataset.objects.rows_by_image():
        area = labelled_patches(image, dataset.objects.corners[rows])
        images.append(replace(image, area=area))
        if area is not None:
            message = (
                f"labels cover only {area.area / (image.width * image.height):.1%} of {image}, so "
                "the rest is not taken for background; say where they are complete with "
                "--area POLYGONS, or --area all"
            )
            problems.append(
                Problem("partly labelled", image.label_file or dataset.path, 0, message)
            )
    return replace(
        dataset, objects=replace(dataset.objects, images=tuple(images)), problems=tuple(problems)
    )


def labelled_patches(image: Image, corners: Floats) -> Any:
    """The outline round each cluster of labels, or None if they are spread over the image."""
    whole = shapely.box(*image.whole)
    # Most rasters are labelled all over, which the cells of the first corners show at once.
    firsts = np.unique(np.floor(corners[:, 0] / _CELL) @ [1, 1j]) * _CELL
    widths = np.clip(image.width - firsts.real, 0, _CELL) * (firsts.real >= 0)
    heights = np.clip(image.height - firsts.imag, 0, _CELL) * (firsts.imag >= 0)
    if widths @ heights >= _WELL_COVERED * whole.area:
        return None
    bounds = geometry.upright_bounds(corners)
    cells = np.unique(
        np.c_[np.floor(bounds[:, :2] / _CELL), np.ceil(bounds[:, 2:] / _CELL)], axis=0
    )
    occupied = shapely.union_all(shapely.box(*(cells * _CELL).T))
    if not len(corners) or (occupied & whole).area >= _WELL_COVERED * whole.area:
        return None
    clusters, points = shapely.get_parts(occupied), shapely.points(corners.reshape(-1, 2))
    cluster, point = shapely.STRtree(points).query(clusters, "intersects")
    hulls = shapely.convex_hull(shapely.multipoints(points[point], indices=cluster))
    # A hull may span a bay that holds no labels, as along a coast.
    near = shapely.intersection(hulls, clusters)
    return shapely.union_all(shapely.buffer(near, _MARGIN, quad_segs=2)) & whole
