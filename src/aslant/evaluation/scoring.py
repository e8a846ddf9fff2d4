"""The figures that `evaluate` reports."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from aslant import geometry
from aslant.arrays import Floats, Ints
from aslant.errors import LabelError, OptionError
from aslant.evaluation.matching import align, best_matches
from aslant.evaluation.precision import average_precision, outcomes
from aslant.objects import Objects, group_rows

THRESHOLDS = np.arange(50, 100, 5) / 100
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, math.inf)}  # px²
_SQUARISH = 1.2  # below this aspect ratio, which side is the longer one is noise


@dataclass(frozen=True)
class Protocol:
    task: int = 1
    eleven_points: bool = False

    def __post_init__(self) -> None:
        if self.task not in (1, 2):
            raise OptionError(f"the task must be 1 (oriented) or 2 (upright), not {self.task}")

    def __str__(self) -> str:
        shapes = "the labelled quadrilaterals" if self.task == 1 else "upright boxes (+1 px)"
        return (
            f"DOTA Task {self.task}: exact IoU on {shapes}, strictly above the threshold; "
            f"{'11-point' if self.eleven_points else 'all-point'} AP on whole images; "
            "difficult labels ignored; mean over the classes that have labels"
        )


@dataclass(frozen=True)
class ClassScores:
    """Fractions, not percentages. The last two are over matches at IoU 0.5, or None without any."""

    labels: int
    ap50: float
    ap75: float
    ap: float  # the mean over IoU 0.50, 0.55 ... 0.95
    angle_error: float | None = None  # mean, in degrees
    heading_accuracy: float | None = None  # the share within 45 degrees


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


def score(found: Objects, truth: Objects, protocol: Protocol, origin: str) -> Scores:
    """Scores predictions, which messages call `origin`, against labels."""
    if truth.difficult.all():
        raise LabelError(f"{truth.images[0]}: the labels hold no objects to score against")
    given, found = len(found), align(found, truth, origin)
    best, iou = best_matches(found, truth, upright=protocol.task == 2)
    # Scopes: every size, then each size. A label outside a scope is ignored there.
    label_scopes, found_scopes = _scopes(truth) & ~truth.difficult, _scopes(found)
    totals = np.stack(
        [np.bincount(truth.labels[s], minlength=len(truth.classes)) for s in label_scopes]
    )
    aps = np.zeros((*totals.shape, len(THRESHOLDS)))
    matched = []
    for label, rows in enumerate(group_rows(found.labels, len(truth.classes))):
        ranked = rows[np.argsort(-found.scores[rows])]  # the devkit's sort, so ties fall as there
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
    errors = _errors(found[pairs], truth[partners])
    errors = errors if protocol.task == 1 else errors * np.nan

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
        predictions=given,
        protocol=str(protocol),
    )


def _scopes(objects: Objects) -> np.ndarray:
    areas = np.abs(geometry.quad_areas(objects.corners))
    return np.stack(
        [(low <= areas) & (areas < high) for low, high in [(0, math.inf), *SIZES.values()]]
    )


def _errors(found: Objects, truth: Objects) -> Floats:
    """(2, N): the angle error in degrees, and 1 where the heading is right, 0 if not, or NaN."""
    boxes = truth.boxes
    turn = found.boxes[:, 4] - boxes[:, 4]
    squarish = boxes[:, 2] < _SQUARISH * boxes[:, 3]
    angle = np.where(squarish, geometry.wrap_angle(turn, math.pi / 2), geometry.wrap_angle(turn))
    swing = np.abs(geometry.wrap_angle(found.headings - truth.headings, math.tau))
    return np.stack(
        [np.degrees(np.abs(angle)), np.where(np.isnan(swing), np.nan, swing <= math.pi / 4)]
    )


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
