"""A seeded train and val split that keeps whatever looks alike on one side."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import shapely

from aslant.errors import OptionError, warn
from aslant.geometry.index import connected_groups
from aslant.imagery import Image
from aslant.imagery.georeference import LON_LAT
from aslant.labels.dataset import Dataset
from aslant.objects import Objects

VAL_SHARE = 0.2
_DERIVED = re.compile(r"(_[a-z]+\.rf\.[0-9a-f]+|(?:_+[a-z]?[\d.]+){2,})$")  # a copy, or a tile
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")
_FRAME_GAP = 100  # numbers closer than this, after one prefix, are frames of one run
_SMALLEST_BLOCK = 256
_SHORTEST_STRETCH = 8


def with_val_split(
    dataset: Dataset,
    share: float = VAL_SHARE,
    seed: int = 0,
    blocks: bool = True,
    stretches: int = 1,
) -> Dataset:
    """Holds out about `share` of the images in train, or in no split, unless there is a val.

    With `blocks`, a lone image is cut into blocks, and appears in both with its own area. One long
    run of frames gives up to so many `stretches`.
    """
    if not 0 < share < 1:
        raise OptionError(f"the share for val must be between 0 and 1, not {share}")
    if "val" in dataset.splits:
        return dataset
    rng, objects = np.random.default_rng(seed), dataset.objects
    pool = [index for index, image in enumerate(objects.images) if image.split in ("", "train")]
    pool.sort(key=lambda index: str(objects.images[index]))  # the order of reading has no say
    images = [objects.images[index] for index in pool]
    scenes = _scenes(images, dataset)
    if len(scenes) == 1:
        if blocks and all(image.width for image in images) and len(images) == 1:
            return replace(dataset, objects=_by_blocks(objects, pool[0], share, rng))
        warn(
            f"{dataset.path}: is all one scene, so it has no val split; --tile splits it by blocks"
        )
    held = _pick(_runs(scenes, images), share, rng) or _stretches(scenes, share, rng, stretches)
    relabelled = list(objects.images)
    for position, index in enumerate(pool):
        relabelled[index] = replace(relabelled[index], split="val" if position in held else "train")
    return replace(dataset, objects=replace(objects, images=tuple(relabelled)))


def _scene_name(image: Image) -> str:
    return _DERIVED.sub("", _DERIVED.sub("", image.name) or image.name) or image.name


def _scenes(images: Sequence[Image], dataset: Dataset) -> list[list[int]]:
    """Tiles and copies of one scene, and rasters that overlap on the map, in the order of names."""
    cuts = dataset.manifest.cuts if dataset.manifest else []
    recorded = {tile: str(cut.scene) for cut in cuts for tile in cut.tiles}
    first: dict[tuple[object, str], int] = {}
    keys = ((i.path and i.path.parent, recorded.get(i.name) or _scene_name(i)) for i in images)
    same = [first.setdefault(key, index) for index, key in enumerate(keys)]
    outlines = np.full(len(images), None)
    for index, image in enumerate(images):
        if image.georeference and image.georeference.on_earth:
            corners = shapely.get_coordinates(shapely.box(1, 1, image.width - 1, image.height - 1))
            outlines[index] = shapely.convex_hull(
                shapely.multipoints(image.georeference.to_map(corners, LON_LAT))
            )
    a, b = shapely.STRtree(outlines).query(outlines, "intersects")
    groups = connected_groups(
        len(images), np.r_[np.arange(len(images)), a], np.r_[same, b].astype(np.intp)
    )
    return sorted(
        (group.tolist() for group in groups), key=lambda group: _sequence(images[group[0]])
    )


def _sequence(image: Image) -> tuple[str, int]:
    """What a run of frames shares, and this one's number in it."""
    name, folder = _scene_name(image), image.path.parent if image.path else ""
    match = _NUMBERED.fullmatch(name)
    return (f"{folder}/{match[1]}#{match[3]}", int(match[2])) if match else (f"{folder}/{name}", 0)


def _runs(scenes: list[list[int]], images: Sequence[Image]) -> list[list[int]]:
    runs: list[list[int]] = []
    before = "", 0
    for scene in scenes:
        prefix, number = _sequence(images[scene[0]])
        if prefix != before[0] or number - before[1] > _FRAME_GAP:
            runs.append([])
        runs[-1] += scene
        before = prefix, number
    return runs


def _pick(groups: list[list[int]], share: float, rng: np.random.Generator) -> set[int]:
    """Whole groups that add up to about `share`; or the smallest, if all are too large for that."""
    total, held = sum(map(len, groups)), set[int]()
    for index in rng.permutation(len(groups)):
        if (
            len(held) + len(groups[index]) / 2 <= share * total
            and len(held) + len(groups[index]) < total
        ):
            held.update(groups[index])
    smallest = min(groups, key=len, default=[])
    if not held and len(groups) > 1 and len(smallest) >= share * total / 4:
        return set(smallest)
    return held if len(held) >= share * total / 4 else set()


def _stretches(
    scenes: list[list[int]], share: float, rng: np.random.Generator, most: int
) -> set[int]:
    count = max(1, min(most, int(share * len(scenes) / _SHORTEST_STRETCH)))
    ends = [len(scenes) * part // count for part in range(count + 1)]
    return {index for a, b in pairwise(ends) for index in _stretch(scenes[a:b], share, rng)}


def _stretch(scenes: list[list[int]], share: float, rng: np.random.Generator) -> set[int]:
    """For one long run: consecutive scenes, so that only the two at the ends have neighbours."""
    count = min(max(1, round(share * len(scenes))), len(scenes) - 1)
    start = rng.integers(len(scenes) - count + 1) if count > 0 else 0
    return {index for scene in scenes[start : start + count] for index in scene}


def _by_blocks(objects: Objects, index: int, share: float, rng: np.random.Generator) -> Objects:
    """Replaces one image by two, whose areas are whole blocks of it."""
    image, mine = objects.images[index], objects.image_ids == index
    area = image.area or shapely.box(*image.whole)
    side = max(_SMALLEST_BLOCK, round(area.area**0.5 / 5))
    cells = np.floor(objects.centres[mine] / side)
    blocks, members = np.unique(cells, axis=0, return_inverse=True)
    held = _pick([np.flatnonzero(members == k).tolist() for k in range(len(blocks))], share, rng)
    chosen = np.unique(cells[sorted(held)], axis=0) * side
    val = shapely.union_all(shapely.box(*chosen.T, *(chosen + side).T)) & area
    if val.is_empty:
        warn(f"{image}: its labels lie too close together to hold any out as val")
    sides = [("train", area - val), ("val", val)][: 1 + (not val.is_empty)]
    scene = objects.of_images(np.arange(len(objects.images)) == index)
    parts = []
    for split, shape in sides:
        part = replace(scene, images=(replace(image, split=split, area=shape),))
        parts.append(
            part.with_cut_marked(~part.in_labelled_area())[
                shapely.intersects(shape, shapely.polygons(part.corners))
            ]
        )
    return Objects.join([objects.of_images(np.arange(len(objects.images)) != index), *parts])
