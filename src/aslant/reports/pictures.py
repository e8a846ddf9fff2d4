"""Parts of a scene as pictures, and their files."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import PIL.Image

from aslant.arrays import Bytes, Floats
from aslant.cores import overlapped
from aslant.errors import OutputError
from aslant.files import atomic
from aslant.imagery import Scene, Source, Window

_STRIP_PIXELS = 4_000_000  # of the source, read at a time
_FORMATS: dict[str, dict[str, int]] = {
    ".png": {"compress_level": 1},
    ".jpg": {"quality": 90, "subsampling": 0},
    ".jpeg": {"quality": 90, "subsampling": 0},
    ".webp": {"quality": 90},
}


def check_picture_name(target: Path) -> None:
    if target.suffix.lower() not in _FORMATS:
        raise OutputError(f"{target}: a picture's name must end in one of {' '.join(_FORMATS)}")


def save_picture(picture: PIL.Image.Image, target: Path) -> None:
    with atomic(target) as draft:
        picture.save(draft, None, **_FORMATS[target.suffix.lower()])


def strips_of(scene: Scene, whole: Window) -> list[Window]:
    """Parts small enough that a scene of any size fits in memory."""
    rows = max(1, int(_STRIP_PIXELS * scene.step**2 * scene.scale[1] / scene.source.image.width))
    return [
        whole._replace(top=top, bottom=top + rows).within(whole)
        for top in range(whole.top, whole.bottom, rows)
    ]


def as_picture(pixels: Bytes) -> PIL.Image.Image:
    """The first three bands in colour, or of fewer the first in grey."""
    return PIL.Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])


def picture_of(scene: Scene, whole: Window) -> PIL.Image.Image:
    strips = strips_of(scene, whole)
    scene.measure_tone(strips)
    picture = PIL.Image.new("RGB", (whole.width, whole.height))
    rendered = overlapped(scene.render, strips, map(scene.fetch, strips))
    for strip, (pixels, valid) in zip(strips, rendered, strict=True):
        mask = None if valid is None else PIL.Image.fromarray(valid)
        picture.paste(as_picture(pixels), (0, strip.top - whole.top), mask)
    return picture


def picture_round(
    source: Source, centre: Floats, span: float, side: int
) -> tuple[PIL.Image.Image, Callable[[Floats], Floats]]:
    """`span` pixels of the source in a square of `side`, and what moves points onto that."""
    scale = side / min(span, max(source.image.width, source.image.height))
    scene = Scene(source, (scale, scale))
    room = np.maximum(0, np.array(scene.whole[2:]) - side)
    left, top = np.clip(centre * scene.scale - side / 2, 0, room).astype(int).tolist()
    picture = picture_of(scene, Window(left, top, left + side, top + side).within(scene.whole))
    return picture, lambda points: points * scene.scale - (left, top)


def side_by_side(pictures: Sequence[PIL.Image.Image], cell: int, columns: int) -> PIL.Image.Image:
    columns = min(columns, len(pictures))
    sheet = PIL.Image.new("RGB", (columns * cell, -(-len(pictures) // columns) * cell))
    for number, picture in enumerate(pictures):
        sheet.paste(picture, (number % columns * cell, number // columns * cell))
    return sheet
