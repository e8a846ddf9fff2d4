"""Non-maximum suppression on exact IoU."""

from typing import Any

import numpy as np

from aslant.arrays import Bools, Floats, Ints
from aslant.geometry.frames import frame_at, frames_of
from aslant.geometry.index import Tree, build_tree, search, search_space
from aslant.geometry.intersection import frame_iou
from aslant.geometry.jit import kernel
from aslant.geometry.tensors import as_boxes, as_floats, like


def nms(
    boxes: Any, scores: Any, threshold: float, classes: Any = None, across_classes: float = 1.0
) -> Any:
    """Indices of the boxes that no better, kept box overlaps by more than `threshold`; best first.

    With `classes`, a number a box, `threshold` holds within a class and `across_classes` between
    them; at its default, classes leave each other alone. Of equal scores the earlier box wins.
    """
    frames, bounds = frames_of(as_boxes(boxes))
    scores = as_floats(scores).reshape(-1)
    kinds = np.zeros(len(frames)) if classes is None else as_floats(classes).reshape(-1)
    if not len(frames) == len(scores) == len(kinds):
        raise ValueError(f"{len(frames)} boxes need as many scores and classes")
    if min(threshold, across_classes) < 0:
        raise ValueError("an IoU threshold cannot be negative")
    ranking = _best_first(scores)
    if len(ranking):
        tree, settled = build_tree(bounds), np.zeros(len(ranking), np.bool_)
        limits = float(threshold), float(across_classes)
        kept = _suppress(tree, frames, bounds, kinds, ranking, limits, settled, *search_space(tree))
        ranking = ranking[:kept]
    return like(boxes, ranking)


def _best_first(scores: Floats) -> Ints:
    """A stable descending argsort, made of NumPy's vectorised sorts, which are unstable."""
    ranking = np.argsort(-scores)
    ranked = scores[ranking]
    differs = ranked[1:] != ranked[:-1]
    if differs.all():
        return ranking
    ranking[1:] |= np.cumsum(differs) << 32
    ranking.sort()
    return ranking & 0xFFFFFFFF


@kernel
def _suppress(
    tree: Tree,
    frames: Floats,
    bounds: Floats,
    kinds: Floats,
    ranking: Ints,
    limits: tuple[float, float],
    settled: Bools,
    stack: Ints,
    slots: Ints,
) -> int:
    """Moves the kept boxes to the front of `ranking` and returns their number."""
    kept = 0
    for position in range(len(ranking)):
        best = ranking[position]
        if settled[best]:
            continue
        settled[best] = True
        ranking[kept] = best
        kept += 1
        frame = frame_at(frames, best)
        for k in range(search(tree, bounds, best, stack, slots)):
            other = tree.order[slots[k]]
            if not settled[other]:
                limit = limits[0] if kinds[other] == kinds[best] else limits[1]
                settled[other] = limit < 1 and frame_iou(frame, frame_at(frames, other)) > limit
    return kept
