"""A sheet of labelled samples, to see at a glance whether labels were read as they were drawn."""

from contextlib import closing
from pathlib import Path

import numpy as np
import PIL.Image

from aslant.errors import LabelError
from aslant.imagery import ReadOptions, gdal_settings, open_source
from aslant.objects import Objects
from aslant.reports.markings import draw_objects, with_caption, with_legend
from aslant.reports.pictures import picture_round, save_picture, side_by_side

_CELL, _COLUMNS, _MOST = 320, 5, 20
_CONTEXT = 4.0  # a cell shows this many times its object's length


def write_sheet(objects: Objects, target: Path) -> None:
    rows = _samples(objects)
    if not rows:
        raise LabelError(f"{target}: no labelled image was found to draw; see --images")
    with gdal_settings():
        sheet = side_by_side([_cell(objects, row) for row in rows], _CELL, _COLUMNS)
    save_picture(with_legend(sheet, objects), target)


def _samples(objects: Objects) -> list[int]:
    """Classes take turns, each with an object from a part of an image that it has not shown."""
    readable = np.array([bool(image.path and image.width) for image in objects.images])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(readable[objects.image_ids]))
    rows = rows[np.argsort(objects.difficult[rows], kind="stable")]
    queues, places = [], np.c_[objects.image_ids, objects.centres // _CELL]
    for label in np.unique(objects.labels[rows]):
        mine = rows[objects.labels[rows] == label]
        queues.append(mine[np.sort(np.unique(places[mine], return_index=True, axis=0)[1])])
    return [int(queue[turn]) for turn in range(_MOST) for queue in queues if turn < len(queue)][
        :_MOST
    ]


def _cell(objects: Objects, row: int) -> PIL.Image.Image:
    mine = objects[objects.image_ids == objects.image_ids[row]]
    image, box = objects.images[objects.image_ids[row]], objects[row].boxes[0]
    with closing(open_source(image.path, image.name, ReadOptions(wanted=()))) as source:
        span = max(_CONTEXT * box[2], _CELL / 2)
        picture, moved = picture_round(source, box[:2], span, _CELL - 2)
    draw_objects(picture, mine.with_corners(moved(mine.corners)), 2)
    return with_caption(picture, f"{objects.names[row]} in {image.name}")
