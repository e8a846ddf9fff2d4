"""A training run's figures, step by step."""

from collections.abc import Mapping, Sequence

import numpy as np

from aslant.arrays import Floats

History = Sequence[Mapping[str, float]]
_MOST_POINTS = 200


def series(history: History, key: str) -> Floats:
    """(2, N): steps and values. A long run is averaged down, which smooths it too."""
    points = np.array([(row["step"], row[key]) for row in history if key in row], float)
    points = points.reshape(-1, 2)
    points = points[np.isfinite(points).all(1)]
    points = points[np.argsort(points[:, 0], stable=True)]
    if len(points) > _MOST_POINTS:
        points = np.stack([part.mean(0) for part in np.array_split(points, _MOST_POINTS)])
    return points.T
