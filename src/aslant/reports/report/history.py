"""A training run's figures, step by step."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from aslant.arrays import Floats
from aslant.errors import cause_of, warn

History = Sequence[Mapping[str, float]]
_MOST_POINTS = 200


def read_history(path: Path) -> History:
    """The rows of a metrics.jsonl, or none without the file. Damage costs only what it touches."""
    try:
        lines = path.read_bytes().splitlines() if path.exists() else []
    except OSError as error:
        warn(f"{path}: {cause_of(error)}, so the report has no training curves")
        return []
    rows = [_row(line) for line in lines if line.strip()]
    if damaged := sum("step" not in row for row in rows):
        warn(f"{path}: {damaged:,} of its lines cannot be read, and are left out of the report")
    return [row for row in rows if "step" in row]


def _row(line: bytes) -> dict[str, float]:
    try:
        return {k: v for k, v in json.loads(line).items() if isinstance(v, int | float)}
    except (ValueError, AttributeError):
        return {}


def series(history: History, key: str) -> Floats:
    """(2, N): steps and values. A long run is averaged down, which smooths it too."""
    points = np.array([(row["step"], row[key]) for row in history if key in row], float)
    points = points.reshape(-1, 2)
    points = points[np.isfinite(points).all(1)]
    points = points[np.argsort(points[:, 0], stable=True)]
    if len(points) > _MOST_POINTS:
        points = np.stack([part.mean(0) for part in np.array_split(points, _MOST_POINTS)])
    return points.T
