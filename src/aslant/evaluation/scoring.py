"""The figures that `evaluate` reports."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from aslant import geometry
from aslant.arrays import Bools, Floats, Ints
from aslant.errors import OptionError
from aslant.evaluation.deviations import angle_errors, fronts_right, keypoint_errors
from aslant.evaluation.matching import Matches
from aslant.evaluation.precision import average_precision, outcomes
from aslant.objects import Objects

THRESHOLDS = np.arange(50, 100, 5) / 100
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, math.inf)}  # px²
_NEAR_THE_WRAP = math.radians(80)  # from here to 90 degrees, either way


@dataclass(frozen=True)
class Protocol:
    task: int = 1
    eleven_points: bool = False

    def __post_init__(self) -> None:
        if self.task not in (1, 2):
            raise OptionError(f"the task must be 1 (oriented) or 2 (upright), not {self.task}")

    @property
    def upright(self) -> bool:
        return self.task == 2

    def __str__(self) -> str:
        shapes = "the labelled quadrilaterals" if self.task == 1 else "upright boxes (+1 px)"
        return (
            f"DOTA Task {self.task}: exact IoU on {shapes}, strictly above the threshold; "
            f"{'11-point' if self.eleven_points else 'all-point'} AP on whole images; "
            "difficult labels ignored; mean over the classes that have labels"
        )


@dataclass(frozen=True)
class ClassScores:
    """Fractions, not percentages. Those after `ap` are over matches at IoU 0.5, or None."""

    labels: int
    ap50: float
    ap75: float
    ap: float  # the mean over IoU 0.50, 0.55 ... 0.95
    angle_error: float | None = None  # mean, in degrees
    heading_accuracy: float | None = None  # the share within 45 degrees
    wrap_angle_error: float | None = None  # over labels within 10 degrees of +-90
    keypoint_error: float | None = None  # mean distance, as a share of the label's long side


@dataclass(frozen=True, kw_only=True)
class Scores(ClassScores):
    classes: dict[str, ClassScores]
    sizes: dict[str, ClassScores]
    images: int
    predictions: int
    protocol: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __getitem__(self, key: str) -> Any:
        """The same keys and values as the JSON."""
        return self.to_dict()[key]


def score_matches(matches: Matches, protocol: Protocol) -> Scores:
    found, truth, best, iou = matches.found, matches.truth, matches.best, matches.iou
    # Scopes: every size, then each size. A label outside a scope is ignored there.
    label_scopes, found_scopes = size_scopes(truth) & ~truth.difficult, size_scopes(found)
    totals = np.stack(
        [np.bincount(truth.labels[s], minlength=len(truth.classes)) for s in label_scopes]
    )
    aps = np.zeros((*totals.shape, len(THRESHOLDS)))
    matched = []
    for label, ranked in enumerate(matches.ranked):
        targets, overlaps = best[ranked], iou[ranked]
        target_counts, miss_counts = label_scopes[:, targets], found_scopes[:, ranked]
        for step, threshold in enumerate(THRESHOLDS):
            hits, reaches = outcomes(targets, overlaps, threshold)
            counted = (reaches & target_counts) | (~reaches & miss_counts)
            for scope in np.flatnonzero(totals[:, label]):
                aps[scope, label, step] = average_precision(
                    hits, counted[scope], totals[scope, label], protocol.eleven_points
                )
            if step == 0:
                matched.append(ranked[hits])
    pairs = np.concatenate(matched)
    partners = best[pairs]
    errors = _errors(found[pairs], truth[partners], protocol.upright)

    def summary(scope: int, labels: Ints) -> ClassScores:
        curve = aps[scope, labels].mean(0).tolist()
        mine = errors[:, label_scopes[scope, partners] & np.isin(truth.labels[partners], labels)]
        count = int(totals[scope, labels].sum())
        return ClassScores(count, curve[0], curve[5], float(np.mean(curve)), *map(_mean, mine))

    present = [np.flatnonzero(row) for row in totals]
    return Scores(
        **asdict(summary(0, present[0])),
        classes={truth.classes[label]: summary(0, np.array([label])) for label in present[0]},
        sizes={name: summary(s, present[s]) for s, name in enumerate(SIZES, 1) if len(present[s])},
        images=len(truth.images),
        predictions=matches.given,
        protocol=str(protocol),
    )


def size_scopes(objects: Objects) -> Bools:
    """(4, N): a row for objects of any size, then one for each of `SIZES`."""
    areas = np.abs(geometry.quad_areas(objects.corners))
    return np.stack(
        [(low <= areas) & (areas < high) for low, high in [(0, math.inf), *SIZES.values()]]
    )


def _errors(found: Objects, truth: Objects, upright: bool) -> Floats:
    """(4, N): for each pair, what the last four of `ClassScores` are the means of, or NaN."""
    angle = np.abs(angle_errors(found.boxes, truth.boxes))
    at_wrap = np.where(np.abs(truth.boxes[:, 4]) >= _NEAR_THE_WRAP, angle, np.nan)
    oriented = np.stack([angle, fronts_right(found, truth), at_wrap])
    return np.vstack([oriented * np.nan if upright else oriented, keypoint_errors(found, truth)])


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
