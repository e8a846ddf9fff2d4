"""The settings that a recipe leaves open, drawn from the labels and the hardware."""

import math
from collections.abc import Sequence

import numpy as np

from aslant import geometry
from aslant.arrays import Floats, Ints
from aslant.errors import OptionError
from aslant.training.anchors import anchor_sides, cluster
from aslant.training.recipe import Recipe
from aslant.training.tiles import Labels

_NARROW, _AMPLE, _LONG = 8.0, 32.0, 384.0  # pixels: sides that the network resolves, and spans
_UPRIGHT = 0.07  # the sine of twice an angle within two degrees of an axis
_LEANING = 0.15  # of angles as points on a circle: how far from its centre their mean may lie
_ANCHORS_A_LEVEL = 3
_LEAST_BYTES_A_PIXEL = 64  # of a batch, in training
FEWEST_STEPS = 600


def choose_scale(boxes: Floats) -> float:
    """Enlarges where most objects are too narrow, and reduces where they are needlessly large."""
    narrow, usual = np.percentile(boxes[:, 3], [10, 50])
    if usual < _NARROW:
        return float(min(4, math.ceil(2 * 1.25 * _NARROW / usual) / 2))
    fitting = min(_LONG / np.percentile(boxes[:, 2], 95), _AMPLE / narrow)
    scale = max(fitting, 1.25 * _NARROW / narrow, 1 / 64)
    return 1.0 if scale > 0.8 else float(f"{scale:.2g}") + 1e-3 * (scale < 0.016)


def settle(
    recipe: Recipe, labels: Labels, sizes: Ints, classes: Sequence[str], gpu_bytes: float, seed: int
) -> Recipe:
    """The recipe with nothing left to choose. `labels` and tile `sizes` are at its scale."""
    labels, feed, design = labels.take(~labels.ignored), recipe.feed, recipe.design
    if unknown := set(feed.round) - {"auto", *classes}:
        raise OptionError(f"round names {unknown.pop()!r}, which is not a class of the labels")
    round_classes = feed.round
    if round_classes == ("auto",):
        round_classes = tuple(classes[number] for number in _round_classes(labels))
    angled = labels.take(~np.isin(np.array(classes)[labels.classes], round_classes))
    angled = angled if len(angled.tiles) else labels
    crop = feed.crop or _crop(labels.boxes, sizes, gpu_bytes > 0)
    recipe = recipe.changed(
        crop=crop,
        batch=feed.batch or _batch(recipe, crop, gpu_bytes),
        rotation=_rotation(angled) if feed.rotation == "auto" else feed.rotation,
        mirror=_mirror(angled) if feed.mirror == "auto" else feed.mirror,
        round=round_classes,
        nms=feed.nms or _nms(labels, design.upright),
    )
    if design.family == "yolov4" and not design.anchors:
        sides = anchor_sides(labels.boxes, design.upright)
        count = _ANCHORS_A_LEVEL * len(design.strides)
        recipe = recipe.changed(anchors=cluster(sides, count, feed.clustering, seed).tolist())
    return recipe


def require_room(recipe: Recipe, memory: float) -> None:
    """Refuses a batch that surely does not fit, where the system would kill the job."""
    batch, crop = recipe.feed.batch, recipe.feed.crop
    if (needed := batch * crop**2 * _LEAST_BYTES_A_PIXEL) > memory:
        raise OptionError(
            f"{batch} crops of {crop} px need over {needed / 1e9:,.1f} GB, and "
            f"{memory / 1e9:,.1f} GB are free; give a smaller --batch or --crop"
        )


def usual_steps(steps_an_epoch: float, on_gpu: bool, fresh: bool) -> int:
    """Enough to converge on small sets; on large ones, what a user would wait for."""
    epochs, fewest, most = (150, 2000, 12_000) if on_gpu else (25, FEWEST_STEPS, 4000)
    return round(min(max(epochs * steps_an_epoch, fewest), most)) * (2 if fresh else 1)


def _crop(boxes: Floats, sizes: Ints, on_gpu: bool) -> int:
    """Room for the long objects. Small crops hold more objects a pixel, which a CPU needs."""
    wanted = max(1.3 * np.percentile(boxes[:, 2], 98), 512 if on_gpu else 256)
    return int(max(128, math.ceil(min(wanted, sizes.max(), 1024) / 32) * 32))


def _batch(recipe: Recipe, crop: int, gpu_bytes: float) -> int:
    design = recipe.design
    light = design.family == design.backbone == "plain"
    bytes_a_pixel = 500 * design.width if light else 4000  # activations, with room to spare
    pixels = min(32 * 512**2, gpu_bytes / 2 / bytes_a_pixel) if gpu_bytes else 12 * 256**2
    return int(min(max(round(pixels / crop**2), 2), 64 if gpu_bytes else 16))


def _upright(boxes: Floats) -> Floats:
    return (np.abs(np.sin(2 * boxes[:, 4])) < _UPRIGHT).astype(float)


def _round_classes(labels: Labels) -> list[int]:
    """Those that are always drawn as upright squares."""
    return [
        number
        for number in np.unique(labels.classes).tolist()
        if len(boxes := labels.boxes[labels.classes == number]) >= 10
        and _upright(boxes).mean() > 0.9
        and np.median(boxes[:, 2] / boxes[:, 3]) < 1.15
    ]


def _leaning(labels: Labels, angles: Floats) -> tuple[complex, float]:
    """The mean of `angles` as points on a circle, and how far from zero chance would put it.

    Each image has one vote, since the objects of a car park or a harbour line up.
    """
    known = np.isfinite(angles)
    _, images, counts = np.unique(labels.tiles[known], return_inverse=True, return_counts=True)
    total = (np.exp(1j * angles[known]) / counts[images]).sum()
    return complex(total / max(1, len(counts))), 2 / math.sqrt(max(1, len(counts)))


def _rotation(labels: Labels) -> str:
    """The most turning that leaves the labels' angles distributed as they are."""

    def leans(angles: Floats, limit: float) -> bool:
        mean, chance = _leaning(labels, angles)
        return abs(mean) > limit + chance

    if leans(labels.headings, 0.5):
        return "none"
    if leans(2 * labels.boxes[:, 4], _LEANING):
        return "half"
    # Streets and quays lean any data towards the axes, so that takes twice as much.
    drawn_upright = _upright(labels.boxes).mean() > 0.95  # turned, such boxes would not fit
    return "quarter" if drawn_upright or leans(4 * labels.boxes[:, 4], 2 * _LEANING) else "any"


def _mirror(labels: Labels) -> str:
    if labels.keypoints.shape[1] > 1:  # left and right points would trade places
        return "no"
    leanings = [_leaning(labels, harmonic * labels.boxes[:, 4]) for harmonic in (2, 4)]
    return "no" if any(abs(mean.imag) > _LEANING + chance for mean, chance in leanings) else "yes"


def _nms(labels: Labels, upright: bool) -> float:
    """Comfortably above the overlap of nearly all labelled neighbours."""
    apart = labels.boxes.copy()
    apart[:, 2:4], apart[:, 4] = anchor_sides(apart, upright), apart[:, 4] * (not upright)
    span = np.ptp(apart[:, 0]) + 2 * apart[:, 2].max()
    apart[:, 0] += span * labels.tiles
    first, second, iou = geometry.sparse_iou(apart, apart)
    neighbours = (first != second) & (labels.classes[first] == labels.classes[second]) & (iou < 0.9)
    worst = np.zeros(len(apart))
    np.maximum.at(worst, first[neighbours], iou[neighbours])
    return round(float(np.clip(np.percentile(worst, 99) + 0.35, 0.35, 0.7)), 2)
