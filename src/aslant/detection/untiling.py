"""Any tool's predictions on tiles, put back into their scenes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aslant import geometry
from aslant.detection.grid import Grid
from aslant.detection.merging import Sightings, merge
from aslant.labels.manifest import Manifest
from aslant.labels.pairing import stem_of
from aslant.objects import Objects


class _Lenient(NamedTuple):
    """The tool has done its own NMS within each tile."""

    nms: float = 0.5
    nms_across_classes: float = 1.0


def back_into_scenes(found: Objects, manifest: Manifest) -> Objects:
    """Merges seam by seam at each scale, then across scales. Boxes become rectangles."""
    assert manifest.scenes is not None
    tile_rows = {stem_of(image.name): rows for image, rows in found.rows_by_image()}
    by_scene: dict[int, list[Sightings]] = {}
    for cut in manifest.cuts:
        grid, parts = Grid(cut.lefts, cut.tops, *cut.size), []
        for index, name in enumerate(cut.tiles):
            if (rows := tile_rows.pop(name or "", None)) is not None:
                boxes = found.boxes[rows] + [*grid[index][:2], 0, 0, 0]
                columns = found.headings[rows], found.scores[rows], found.labels[rows]
                windows, no_points = np.full(len(rows), index), np.empty((len(rows), 0, 2))
                parts.append(Sightings(boxes, *columns, windows, no_points))
        if parts:
            merged = merge(Sightings.join(parts), grid, _Lenient())
            boxes = geometry.from_corners(geometry.to_corners(merged.boxes) / cut.scale)
            by_scene.setdefault(cut.scene, []).append(merged._replace(boxes=boxes))
    scenes = []
    for scene, scales in by_scene.items():
        seen = Sightings.join(scales).suppressed(_Lenient())
        corners, image = (
            geometry.to_corners(seen.boxes, seen.headings),
            manifest.scenes.images[scene],
        )
        objects = Objects.of(corners, seen.labels, found.classes, [image], scores=seen.scores)
        scenes.append(objects.with_first_edge_as_front(np.isfinite(seen.headings)))
    # What is on no tile passes through, for the scorer to match or to report.
    others = found.of_images([stem_of(image.name) in tile_rows for image in found.images])
    others = replace(others, keypoints=others.keypoints[:, :0])  # merged objects have none either
    return Objects.join([*scenes, others], found.classes)
