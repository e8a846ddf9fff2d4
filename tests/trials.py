"""Made-up labels, and predictions for them whose faults are known."""

import numpy as np

from aslant import geometry
from aslant.evaluation import Trial
from aslant.imagery import Image
from aslant.objects import Objects


def labelled(rng, images=40, each=25, classes=("ship", "car"), degrees=None, labels=None):
    """Up to 25 boxes of 48 x 16 px in each 400 px image, well apart."""
    count = images * each
    cells = np.arange(count) % each
    degrees = rng.uniform(-90, 90, count) if degrees is None else degrees
    sides = np.tile([48, 16], (count, 1))
    boxes = np.c_[cells % 5 * 80 + 40, cells // 5 * 80 + 40, sides, np.radians(degrees)]
    return Objects.of(
        geometry.to_corners(boxes),
        rng.integers(0, len(classes), count) if labels is None else labels,
        classes,
        [Image(f"image{number}") for number in range(images)],
        image_ids=np.arange(count) // each,
    )


def between(truth, low, high):
    return (np.degrees(truth.boxes[:, 4]) - low) % 180 < (high - low) % 180


def predicted(rng, truth, recall=0.85, wobble=1.5, name="model"):
    """`recall`, and `wobble` in degrees, are one number or one for each label."""
    boxes = truth.boxes.copy()
    boxes[:, 4] += np.radians(rng.normal(0, wobble, len(truth)))
    found = Objects.of(
        geometry.to_corners(boxes),
        truth.labels,
        truth.classes,
        truth.images,
        image_ids=truth.image_ids,
        scores=rng.uniform(0.6, 1, len(truth)),
    )
    return Trial(name, found[rng.random(len(truth)) < recall], truth)
