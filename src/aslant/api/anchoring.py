"""Anchors for a set of labels, beside the stock ones."""

from typing import NamedTuple, Unpack

import numpy as np

from aslant.api.labelling import LabelOptions, open_dataset
from aslant.arrays import Floats
from aslant.errors import LabelError, OptionError
from aslant.files import PathLike
from aslant.labels.checks import warn_before_use
from aslant.training.anchors import anchor_sides, cluster, mean_best_iou
from aslant.training.recipes import STOCK_ANCHORS


class Anchors(NamedTuple):
    sizes: Floats  # (K, 2) widths and heights in pixels, smallest first
    mean_best_iou: float


def anchors(
    data: PathLike,
    count: int = 9,
    *,
    oriented: bool = False,
    scale: float = 1.0,
    seed: int = 0,
    **options: Unpack[LabelOptions],
) -> dict[str, Anchors]:
    """Clusters the training boxes by "kmeans++" and by "kmeans", and adds YOLOv4's "stock"."""
    if not 1 <= count <= 1024 or not scale > 0 or seed < 0:
        raise OptionError("anchors need a count from 1 to 1,024, a scale above 0 and a seed from 0")
    dataset = open_dataset(data, options, ["train"])
    dataset = dataset.only("train") if "train" in dataset.splits else dataset
    warn_before_use(dataset)
    boxes = dataset.objects.boxes[~dataset.objects.difficult]
    if not len(sides := scale * anchor_sides(boxes[boxes[:, 3] > 0], upright=not oriented)):
        raise LabelError(f"{data}: has no objects to cluster")
    found = {method: cluster(sides, count, method, seed) for method in ("kmeans++", "kmeans")}
    found["stock"] = np.array(STOCK_ANCHORS, float)
    return {name: Anchors(sizes, mean_best_iou(sides, sizes)) for name, sizes in found.items()}
