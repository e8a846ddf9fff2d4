"""Which charts a report has. Each holds a line for every model."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from aslant import geometry
from aslant.arrays import Floats, Ints
from aslant.evaluation.deviations import SQUARISH
from aslant.evaluation.precision import precision_at, precision_envelope
from aslant.evaluation.weak_angles import STEP
from aslant.reports.report.charts import Axis, Band, Chart, Line
from aslant.reports.report.history import series
from aslant.reports.report.review import Review

_PERCENT = (0, 25, 50, 75, 100)
_ANGLE = Axis.spanning("Labelled angle", range(-90, 91, 30), "°")
_BIN = 10  # degrees
_SIZES = (0, 16, 24, 32, 48, 64, 96, 192)  # px: where each bin begins
_ASPECTS = (1, SQUARISH, 1.5, 2, 3, 4, 6, 10)
_FEWEST = 5  # labels in a bin, for its mean to be drawn
_VALIDATION = {"ap50": "Validation AP50", "ap75": "Validation AP75", "ap": "Validation AP50:95"}
_PACE = {"rate": "Learning rate", "images_per_second": "Images a second"}


def precision_charts(reviews: Sequence[Review], classes: Sequence[str]) -> list[Chart]:
    lines: dict[str, list[Line]] = {name: [] for name in classes}
    for model, review in enumerate(reviews):
        matches = review.mistakes.matches
        hit, counted = matches.judged(0.5)
        for name, ranked, labels in zip(
            matches.truth.classes, matches.ranked, matches.totals, strict=True
        ):
            if name in lines and labels:
                envelope = precision_envelope(np.flatnonzero(hit[ranked]), counted[ranked])
                recalls = np.linspace(0, len(envelope) / labels, 120)
                curve = np.c_[[recalls, precision_at(recalls, envelope, labels)], [recalls[-1], 0]]
                precision, recall = review.at_threshold(name)
                mark = None if precision is None else (100 * recall, 100 * precision)
                lines[name].append(Line(model, 100 * curve[0], 100 * curve[1], mark))
    axes = Axis.spanning("Recall", _PERCENT, "%"), Axis.spanning("Precision", _PERCENT, "%")
    return [Chart(name, *axes, drawn) for name, drawn in lines.items()]


def angle_charts(reviews: Sequence[Review]) -> list[Chart]:
    """None for Task 2."""
    middles = np.arange(-90 + _BIN / 2, 90, _BIN, dtype=float)
    recalls, errors, by_size, by_aspect, counts, bands = [], [], [], [], [], []
    for model, review in enumerate(reviews):
        if (angles := review.angles) is None:
            return []
        bins, mistakes = angles.steps * STEP // _BIN, review.mistakes
        recalls.append(Line(model, middles, 100 * _means(angles.recalled, bins, len(middles))))
        errors.append(Line(model, middles, _means(angles.errors, bins, len(middles))))
        counts.append(Line(model, middles, np.bincount(bins, minlength=len(middles)).astype(float)))
        turns, boxes = np.abs(mistakes.turns(mistakes.finders)), mistakes.truth.boxes
        sizes = np.abs(geometry.quad_areas(mistakes.truth.corners)) ** 0.5
        by_size.append(_binned(model, turns, sizes, _SIZES))
        by_aspect.append(_binned(model, turns, boxes[:, 2] / boxes[:, 3].clip(1e-9), _ASPECTS))
        for weak in review.weak_ranges:
            ends = (weak.low, weak.high) if weak.low < weak.high else (weak.low, 90, -90, weak.high)
            bands += [(model, *span) for span in list(pairwise(ends))[::2]]
    recall, labels = Axis.spanning("Recall", _PERCENT, "%"), Axis.holding("Labels", [counts[0].y])
    return [
        Chart("Recall at IoU 0.75 by angle", _ANGLE, recall, recalls, bands),
        _error_chart("angle", _ANGLE, errors, bands),
        Chart("Labels by angle", _ANGLE, labels, counts[:1], bands),
        _error_chart("size", _edges("Square root of area, px", _SIZES), by_size),
        _error_chart("aspect ratio", _edges("Length / width", _ASPECTS), by_aspect),
    ]


def _error_chart(by: str, x: Axis, lines: list[Line], bands: Sequence[Band] = ()) -> Chart:
    errors = Axis.holding("Mean error", [line.y for line in lines], "°")
    return Chart(f"Angle error by {by}", x, errors, lines, bands)


def training_charts(reviews: Sequence[Review]) -> list[Chart]:
    keys = dict.fromkeys(key for review in reviews for row in review.entry.history for key in row)
    losses = {key: key.replace("_", ": ", 1).capitalize() for key in keys if key.startswith("loss")}
    histories, charts = [review.entry.history for review in reviews], []
    steps = [np.array([row["step"] for row in history]) for history in histories]
    for key, title in (_VALIDATION | losses | _PACE).items():
        scale = 100 if key in _VALIDATION else 1
        points = enumerate(series(history, key) for history in histories)
        if lines := [Line(model, x, scale * y) for model, (x, y) in points if len(x)]:
            values = Axis.holding("", [line.y for line in lines])
            charts.append(Chart(title, Axis.holding("Step", steps), values, lines))
    return charts


def _means(values: Floats, bins: Ints, count: int) -> Floats:
    known = ~np.isnan(values)
    sizes = np.bincount(bins[known], minlength=count)
    return np.bincount(bins[known], values[known], count) / np.where(sizes < _FEWEST, np.nan, sizes)


def _binned(model: int, values: Floats, by: Floats, starts: Sequence[float]) -> Line:
    means = _means(values, np.digitize(by, starts[1:]), len(starts))
    return Line(model, np.arange(0.5, len(starts), dtype=float), means)


def _edges(title: str, starts: Sequence[float]) -> Axis:
    """Bins of equal width in the drawing, marked where they begin; the last has no end."""
    return Axis(title, 0, len(starts), [(n, f"{start:g}") for n, start in enumerate(starts)])
