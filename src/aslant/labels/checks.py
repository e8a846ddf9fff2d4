"""Faults in labels that no single line shows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aslant import geometry
from aslant.arrays import Bools, Floats, Ints
from aslant.geometry import shares_inside
from aslant.imagery.likeness import same_pictures
from aslant.labels.dataset import SPLITS, Dataset
from aslant.labels.problems import Problem, place, warn_of
from aslant.objects import CUT, Objects

NO_AREA = 1e-6  # square pixels
_SAME_OBJECT = 0.9  # IoU
_MOST_NEIGHBOURS = 50  # on average; parked cars have under ten
_SAMPLE, _FEW = 1000, 4
_SLACK = 1.0  # pixels by which a corner may lie outside


def warn_before_use(dataset: Dataset) -> None:
    """Of what reading found, and of useless shapes. A corner outside is too common to mention."""
    warn_of([*dataset.problems, *shape_problems(dataset.objects, stray_corners=False)])


def shape_problems(objects: Objects, stray_corners: bool = True) -> Iterator[Problem]:
    """Objects without area, and those that reach outside an image of known size."""
    yield from _each(
        objects, np.abs(geometry.quad_areas(objects.corners)) < NO_AREA, "no area", "has no area"
    )
    frames = np.c_[np.zeros((len(objects), 2)), objects.image_sizes]
    bounds = geometry.upright_bounds(objects.corners)
    beyond = ((bounds[:, :2] < -_SLACK) | (bounds[:, 2:] > frames[:, 2:] + _SLACK)).any(1)
    beyond &= (frames[:, 2] > 0) & (objects.difficulty != CUT)
    wholly = beyond.copy()
    wholly[beyond] = shares_inside(objects.corners[beyond], frames[beyond]) == 0
    yield from _each(objects, wholly, "outside the image", "lies wholly outside the image")
    if stray_corners:
        yield from _each(
            objects, beyond & ~wholly, "partly outside", "has a corner outside the image"
        )


def _each(objects: Objects, chosen: Bools, kind: str, message: str) -> Iterator[Problem]:
    for row in np.flatnonzero(chosen).tolist():
        yield Problem(
            kind,
            *objects.problem_place(row),
            f"this {objects.classes[objects.labels[row]]} {message}",
        )


def duplicates(objects: Objects) -> Iterator[Problem]:
    if _is_crowded(objects):
        later, earlier, iou = _neighbours_in_order(objects)
        message = "so many objects overlap that each was compared with only a few, for duplicates"
        yield Problem("crowded", objects.problem_place(0)[0], 0, message)
    else:
        ids = objects.image_ids
        later, earlier, iou = geometry.sparse_quad_iou(objects.corners, objects.corners, (ids, ids))
    repeats = (later > earlier) & (iou > _SAME_OBJECT)
    firsts = np.arange(len(objects))
    np.minimum.at(firsts, later[repeats], earlier[repeats])
    for row in np.unique(later[repeats]).tolist():
        first = firsts[row]
        mine, other = (objects.classes[objects.labels[k]] for k in (row, first))
        message = f"this {mine} repeats the {other} at {place(*objects.problem_place(first))}"
        yield Problem("duplicate", *objects.problem_place(row), message)


def _is_crowded(objects: Objects) -> bool:
    """Whether, going by a sample, the pairs whose bounds meet are too many to list."""
    if len(objects) <= _SAMPLE:
        return False
    sample = objects[np.random.default_rng(0).choice(len(objects), _SAMPLE, replace=False)]
    bounds = geometry.upright_bounds(sample.corners)
    bounds[:, 2:] += 1  # so that those without area count
    frames = geometry.bounds_to_corners(bounds)
    rows, columns, _ = geometry.sparse_quad_iou(frames, frames, (sample.image_ids,) * 2)
    pairs = (rows != columns).sum() * (len(objects) / _SAMPLE) ** 2
    return bool(pairs > _SAMPLE**2 + _MOST_NEIGHBOURS * len(objects))


def _neighbours_in_order(objects: Objects) -> tuple[Ints, Ints, Floats]:
    """Each object with the next few by position: the later of each pair, the earlier, and IoU."""
    order = np.lexsort((*objects.centres.T, objects.image_ids))
    pairs = np.concatenate([[order[step:], order[:-step]] for step in range(1, _FEW + 1)], 1)
    earlier, later = np.sort(pairs[:, np.equal(*objects.image_ids[pairs])], 0)
    shared = geometry.shared_areas(objects.corners[later], objects.corners[earlier])
    areas = np.abs(geometry.quad_areas(objects.corners))
    return later, earlier, shared / np.maximum(areas[later] + areas[earlier] - shared, NO_AREA)


def similar_class_names(objects: Objects) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    labels, rows = np.unique(objects.labels, return_index=True)
    for label, row in sorted(
        zip(labels.tolist(), rows.tolist(), strict=True), key=lambda pair: pair[1]
    ):
        name = objects.classes[label]
        first = seen.setdefault(
            "".join(c for c in name.casefold() if not c.isspace() and c not in "-_"), name
        )
        if first != name:
            message = f"the class {name!r} differs from {first!r} only by case or spacing"
            yield Problem("similar class names", *objects.problem_place(row), message)


def images_in_two_splits(objects: Objects) -> Iterator[Problem]:
    """By content, so a renamed or recompressed copy counts."""
    images = [
        image for image in objects.images if image.path and image.split and image.area is None
    ]
    if len({image.split for image in images}) < 2:
        return
    images.sort(key=lambda image: SPLITS.index(image.split))  # so the held-out one is reported
    copies: dict[tuple[Path, str], list[str]] = {}
    for first, second in same_pictures(images, lambda a, b: a.split != b.split):
        copies.setdefault((second.path or Path(), second.split), []).append(
            f"{first} in {first.split}"
        )
    for (path, split), others in sorted(copies.items()):
        message = f"is in {split}, and is the same image as {' and '.join(others)}"
        yield Problem("same image in two splits", path, 0, message)
