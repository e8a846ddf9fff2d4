"""Non-maximum suppression on exact IoU."""

from typing import Any

import numpy as np

from aslant.arrays import Bools, Floats, Ints
from aslant.geometry.frames import frame_at, frames_of
from aslant.geometry.index import Tree, build_tree, search, search_space
from aslant.geometry.intersection import frame_iou
from aslant.geometry.jit import kernel
from aslant.geometry.tensors import as_boxes, as_floats, like

_FITS_IN_CACHE = 50_000  # boxes
_BANDS = 16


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
    if not len(ranking):
        return like(boxes, ranking)
    # From here on a box is its slot in the tree, so that neighbours lie together in memory.
    tree, ranks = build_tree(bounds), np.empty_like(ranking)
    ranks[ranking] = np.arange(len(ranking))
    frames, bounds = frames.take(tree.order, 0), bounds.take(tree.order, 0)
    kinds, ranks = kinds[tree.order], ranks[tree.order]
    limits, kept = (float(threshold), float(across_classes)), np.zeros(len(ranking), np.bool_)
    _suppress(
        tree,
        frames,
        bounds,
        kinds,
        ranks,
        _visiting_order(ranks),
        limits,
        kept,
        *search_space(tree),
    )
    return like(boxes, ranking[kept])


def _visiting_order(ranks: Ints) -> Ints:
    """Slots by rank. That jumps about in memory, so many boxes get a sweep in space before it.

    Each band of ranks is swept on its own; what a sweep must put off, the visit by rank settles.
    """
    by_rank = np.empty_like(ranks)
    by_rank[ranks] = np.arange(len(ranks))
    if len(ranks) < _FITS_IN_CACHE:
        return by_rank
    bands = np.array_split(by_rank, _BANDS)
    return np.concatenate([visit for band in bands for visit in (np.sort(band), band)])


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
    ranks: Ints,
    visits: Ints,
    limits: tuple[float, float],
    kept: Bools,
    stack: Ints,
    near: Ints,
) -> None:
    """Sets `kept` by rank. A box is kept once no better neighbour is still unsettled."""
    settled = len(ranks)  # as a rank, worse than all
    for box in visits:
        rank = ranks[box]
        if rank == settled:
            continue
        neighbours, put_off = search(tree, bounds, box, stack, near), False
        for k in range(neighbours):
            put_off |= ranks[near[k]] < rank
        if put_off:
            continue
        kept[rank], ranks[box] = True, settled
        frame = frame_at(frames, box)
        for k in range(neighbours):
            other = near[k]
            limit = limits[0] if kinds[other] == kinds[box] else limits[1]
            if ranks[other] != settled and limit < 1:
                overlaps = frame_iou(frame, frame_at(frames, other)) > limit
                ranks[other] = settled if overlaps else ranks[other]
