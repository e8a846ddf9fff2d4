"""An image with its objects drawn on it."""

import colorsys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from aslant.arrays import Bytes
from aslant.errors import OutputError
from aslant.files import as_file_name, atomic
from aslant.imagery import Scene, Source, Window
from aslant.objects import Objects

LONGEST_SIDE = 4096
_STRIP_PIXELS = 8_000_000  # of the source, read at a time
_DARKEST_COLOUR = 0.58  # as luma; a deep blue would be lost on tarmac and water
_FORMATS: dict[str, dict[str, int]] = {
    ".png": {"compress_level": 1},
    ".jpg": {"quality": 90, "subsampling": 0},
    ".jpeg": {"quality": 90, "subsampling": 0},
    ".webp": {"quality": 90},
}


def check_picture_name(target: Path) -> None:
    if target.suffix.lower() not in _FORMATS:
        raise OutputError(f"{target}: a picture's name must end in one of {' '.join(_FORMATS)}")


def preview_files(names: Sequence[str], target: Path) -> list[Path]:
    """Where the pictures of these images go: `target`, or files in it if it has no suffix."""
    if not target.suffix or target.is_dir():
        return [target / f"{as_file_name(name)}.preview.jpg" for name in names]
    check_picture_name(target)
    if len(names) > 1:
        raise OutputError(f"{target}: there are {len(names)} images, so give a folder for previews")
    return [target]


def write_preview(source: Source, objects: Objects, target: Path) -> None:
    save_picture(with_legend(drawn_on(source, objects), objects), target)


def drawn_on(source: Source, objects: Objects, longest_side: int = LONGEST_SIDE) -> PIL.Image.Image:
    scale = min(1.0, longest_side / max(source.image.width, source.image.height))
    scene = Scene(source, (scale, scale))
    picture = picture_of(scene, scene.whole)
    draw_objects(
        picture, objects.with_corners(objects.corners * scene.scale), 2 if scale > 0.5 else 1
    )
    return picture


def save_picture(picture: PIL.Image.Image, target: Path) -> None:
    with atomic(target) as draft:
        picture.save(draft, None, **_FORMATS[target.suffix.lower()])


def draw_objects(picture: PIL.Image.Image, objects: Objects, line: int) -> None:
    """Outlines, with a stroke from the centre to the front where that is known."""
    draw = ImageDraw.Draw(picture)
    corners = objects.corners[::-1] - 0.5  # Pillow counts from pixel centres
    pointers = np.stack([corners.mean(1), corners[:, :2].mean(1)], 1)
    colours = [class_colour(label) for label in range(len(objects.classes))]
    for ring, pointer, label, heading in zip(
        corners[:, [0, 1, 2, 3, 0]].reshape(-1, 10).tolist(),
        pointers.reshape(-1, 4).tolist(),
        objects.labels[::-1].tolist(),
        objects.headings[::-1],
        strict=True,
    ):
        draw.line(ring, colours[label], line)
        if not np.isnan(heading):
            draw.line(pointer, colours[label], line)


def class_colour(label: int) -> tuple[int, ...]:
    """Steps of the golden ratio round the hues keep any few classes apart."""
    hue = (0.5 + label * 0.618) % 1
    luma = colorsys.rgb_to_yiq(*colorsys.hsv_to_rgb(hue, 1, 1))[0]
    saturation = min(0.7, (1 - _DARKEST_COLOUR) / (1 - luma))
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, saturation, 1))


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
    for strip in strips:
        pixels, valid = scene.render(strip, scene.fetch(strip))
        mask = None if valid is None else PIL.Image.fromarray(valid)
        picture.paste(as_picture(pixels), (0, strip.top - whole.top), mask)
    return picture


def with_legend(picture: PIL.Image.Image, objects: Objects) -> PIL.Image.Image:
    """Adds the count per class in a strip below the picture, where it hides nothing."""
    size = max(12, picture.width // 64)
    font = ImageFont.load_default(size)
    entries: list[tuple[tuple[float, float], str, tuple[int, ...]]] = []
    x, y = size / 2, picture.height + size / 2
    for name, count in objects.counts().items():
        text = f"{count:,} {' '.join(name.split())}"
        if entries and x + font.getlength(text) > picture.width:
            x, y = size / 2, y + 1.4 * size
        entries.append(((x, y), text, class_colour(objects.classes.index(name))))
        x += font.getlength(text) + 1.5 * size
    if entries:
        picture = picture.crop((0, 0, picture.width, round(y + 1.7 * size)))
    for place, text, colour in entries:
        ImageDraw.Draw(picture).text(place, text, colour, font)
    return picture
