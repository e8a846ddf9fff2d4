"""How much to resample an image so that objects have the size a model knows."""

import math

from aslant.card import Card
from aslant.imagery import Image

MOST_ENLARGEMENT, MOST_REDUCTION = 4.0, 16.0
_HOPELESS = 2.0  # this far out of range even when enlarged, 16 times the work would buy nothing
_SQUARE_ENOUGH = 0.05


def choose_scale(image: Image, card: Card, asked: float | None) -> tuple[tuple[float, float], str]:
    """The scale along x and y, and what to tell the user about it, if anything."""
    place = image.georeference
    size = place.metres_per_pixel(image.width / 2, image.height / 2) if place else None
    if size is None:
        return (asked or card.scale, asked or card.scale), ""
    metres = math.sqrt(size[0] * size[1])
    stretch = min(max(size[0] / metres, 1 / MOST_ENLARGEMENT), MOST_ENLARGEMENT)
    square = abs(stretch**2 - 1) <= _SQUARE_ENOUGH
    scale, note = (asked, "") if asked else _into_range(metres, card)
    scale *= 1 if asked else card.scale
    if square:
        return (scale, scale), note
    note = note or ("" if asked else "its pixels are not square on the ground, and were made so")
    return (scale * stretch, scale / stretch), note


def _into_range(metres: float, card: Card) -> tuple[float, str]:
    if not card.resolution:
        return 1.0, ""
    finest, best, coarsest = card.resolution
    if finest <= metres <= coarsest:
        return 1.0, ""
    rounded = float(f"{metres:.2g}")
    outside = f"{rounded:g} m a pixel is outside the model's {finest:g} to {coarsest:g} m"
    if metres > coarsest * MOST_ENLARGEMENT * _HOPELESS:
        return 1.0, f"{outside}, too far to resample; expect to find little (--scale overrides)"
    scale = min(max(metres / best, 1 / MOST_REDUCTION), MOST_ENLARGEMENT)
    return scale, f"{outside}, so it was resampled to {metres / scale:.2g} m (--scale overrides)"
