"""A sheet of labelled samples, to see at a glance whether labels were read as they were drawn."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from aslant.errors import LabelError
from aslant.imagery import ReadOptions, Scene, Window, gdal_settings, open_source
from aslant.objects import Objects
from aslant.reports.preview import draw_objects, picture_of, save_picture, with_legend

_CELL, _COLUMNS, _MOST = 320, 5, 20
_CONTEXT = 4.0  # a cell shows this many times its object's length


def write_sheet(objects: Objects, target: Path) -> None:
    rows = _samples(objects)
    if not rows:
        raise LabelError(f"{target}: no labelled image was found to draw; see --images")
    with gdal_settings():
        sheet = side_by_side([_cell(objects, row) for row in rows], _CELL, _COLUMNS)
    save_picture(with_legend(sheet, objects), target)


def side_by_side(pictures: Sequence[PIL.Image.Image], cell: int, columns: int) -> PIL.Image.Image:
    columns = min(columns, len(pictures))
    sheet = PIL.Image.new("RGB", (columns * cell, -(-len(pictures) // columns) * cell))
    for number, picture in enumerate(pictures):
        sheet.paste(picture, (number % columns * cell, number // columns * cell))
    return sheet


def with_caption(picture: PIL.Image.Image, caption: str) -> PIL.Image.Image:
    font = ImageFont.load_default(12)
    ImageDraw.Draw(picture).text(
        (4, 2), " ".join(caption.split()), "white", font, stroke_width=2, stroke_fill="black"
    )
    return picture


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
    image, (x, y, length, *_) = objects.images[objects.image_ids[row]], objects[row].boxes[0]
    scale = _CELL / min(max(_CONTEXT * length, _CELL / 2), max(image.width, image.height))
    with closing(open_source(image.path, image.name, ReadOptions(wanted=()))) as source:
        scene = Scene(source, (scale, scale))
        left, top = (
            int(max(0, min(centre * scale - _CELL / 2, side - _CELL)))
            for centre, side in ((x, scene.whole.width), (y, scene.whole.height))
        )
        picture = picture_of(
            scene, Window(left, top, left + _CELL - 2, top + _CELL - 2).within(scene.whole)
        )
    draw_objects(picture, mine.with_corners(mine.corners * scene.scale - (left, top)), 2)
    return with_caption(picture, f"{objects.names[row]} in {image.name}")
