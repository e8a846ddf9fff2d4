"""An image with its objects drawn on it."""

import colorsys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from aslant.errors import OutputError
from aslant.files import as_file_name, atomic
from aslant.imagery import Scene, Source, Window
from aslant.objects import Objects

LONGEST_SIDE = 4096
_STRIP_PIXELS = 8_000_000  # of the source, read at a time
_FORMATS = {
    ".png": {"compress_level": 1},
    ".jpg": {"quality": 90, "subsampling": 0},
    ".jpeg": {"quality": 90, "subsampling": 0},
    ".webp": {"quality": 90},
}


def preview_files(names: Sequence[str], target: Path) -> list[Path]:
    """Where the pictures of these images go: `target`, or files in it if it has no suffix."""
    if not target.suffix or target.is_dir():
        return [target / f"{as_file_name(name)}.preview.jpg" for name in names]
    if target.suffix.lower() not in _FORMATS:
        raise OutputError(f"{target}: a preview is one of {' '.join(_FORMATS)}, or a folder")
    if len(names) > 1:
        raise OutputError(f"{target}: there are {len(names)} images, so give a folder for previews")
    return [target]


def write_preview(source: Source, objects: Objects, target: Path) -> None:
    scale = min(1.0, LONGEST_SIDE / max(source.image.width, source.image.height))
    scene = Scene(source, (scale, scale))
    picture = _picture_of(scene)
    draw = ImageDraw.Draw(picture)
    line = 2 if scale > 0.5 else 1
    corners = objects.corners[::-1] * scene.scale - 0.5  # Pillow counts from pixel centres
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
    _draw_legend(draw, objects, max(12, max(picture.size) // 64))
    with atomic(target) as draft:
        picture.save(draft, None, **_FORMATS[target.suffix.lower()])


def class_colour(label: int) -> tuple[int, ...]:
    """Steps of the golden ratio round the hues keep any few classes apart."""
    return tuple(
        round(255 * part) for part in colorsys.hsv_to_rgb((0.5 + label * 0.618) % 1, 0.9, 1)
    )


def _picture_of(scene: Scene) -> PIL.Image.Image:
    """Rendered in strips, so that a scene of any size fits in memory."""
    whole = scene.whole
    rows = max(1, int(_STRIP_PIXELS * scene.step**2 * scene.scale[1] / scene.source.image.width))
    strips = [Window(0, top, whole.width, top + rows) for top in range(0, whole.height, rows)]
    scene.measure_tone(strips)
    picture = PIL.Image.new("RGB", (whole.width, whole.height))
    for strip in strips:
        pixels, valid = scene.render(strip, scene.fetch(strip))
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
        mask = None if valid is None else PIL.Image.fromarray(valid)
        picture.paste(PIL.Image.fromarray(pixels), (0, strip.top), mask)
    return picture


def _draw_legend(draw: ImageDraw.ImageDraw, objects: Objects, size: int) -> None:
    font = ImageFont.load_default(size)
    entries = {
        f"{count:,} {name}": objects.classes.index(name) for name, count in objects.counts().items()
    }
    if entries:
        width = max(font.getlength(" ".join(text.split())) for text in entries)
        draw.rectangle((0, 0, width + size, size * (1.3 * len(entries) + 0.7)), "black")
    for row, (text, label) in enumerate(entries.items()):
        place = size / 2, size * (0.35 + 1.3 * row)
        draw.text(place, " ".join(text.split()), class_colour(label), font)
