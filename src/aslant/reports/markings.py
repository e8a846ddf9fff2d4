"""What is drawn on a picture: outlines, a legend and a caption."""

import colorsys

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from aslant.objects import Objects

_DARKEST_COLOUR = 0.58  # as luma; a deep blue would be lost on tarmac and water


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


def with_caption(picture: PIL.Image.Image, caption: str) -> PIL.Image.Image:
    font = ImageFont.load_default(12)
    ImageDraw.Draw(picture).text(
        (4, 2), " ".join(caption.split()), "white", font, stroke_width=2, stroke_fill="black"
    )
    return picture
