"""Whether a float graph gives what its detector gives."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch

from aslant import geometry
from aslant.arrays import Array, Bytes, Floats
from aslant.errors import ModelError, cause_of
from aslant.export.running import in_onnx_runtime, in_openvino
from aslant.models.detector import Detector

TOLERANCE = 0.1  # pixels, at any corner or keypoint
_SCORE_TOLERANCE = 1e-3
_COMPARED = 100
_TIES = 0.02  # the share of boxes in which rounding may tip an argmax, of classes or angles


def check_agreement(detector: Detector, model: onnx.ModelProto, images: Sequence[Bytes]) -> float:
    """Runs a batch of `images` in ONNX Runtime and OpenVINO, and returns the gap in pixels."""
    static = len(model.graph.input) == 1
    feed: dict[str, Array] = {"pixels": np.stack(images[:1] if static else images)}
    with torch.no_grad():
        every = detector(torch.from_numpy(feed["pixels"])).double().numpy()
    expected = every[np.argsort(-every[:, 6])[:_COMPARED]]
    if not static:
        feed["min_score"] = np.array([0.99 * expected[-1, 6]], np.float32)
    worst = 0.0
    for name, start in {"ONNX Runtime": in_onnx_runtime, "OpenVINO": in_openvino}.items():
        try:
            run = start(model)
            gap = _gap(expected, run(feed)[0].astype(float))
            if not static:  # to find nothing is a case of its own for every reshape
                run({"pixels": feed["pixels"][:1], "min_score": np.array([0.9999], np.float32)})
        except Exception as error:  # ONNX Runtime's share no other base
            raise ModelError(
                f"{detector.card.name}: in {name}, the export fails, so it was not written: "
                f"{cause_of(error)[-200:]}"
            ) from error
        if not gap <= TOLERANCE:
            raise ModelError(
                f"{detector.card.name}: in {name}, the export's boxes are {gap:.2g} px from the "
                "original's, so it was not written"
            )
        worst = max(worst, gap)
    return worst


def _gap(expected: Floats, rows: Floats) -> float:
    gaps, theirs = [], _points(rows)
    for row, points in zip(expected, _points(expected), strict=True):
        alike = (rows[:, 7:9] == row[7:9]).all(1) & (np.abs(rows[:, 6] - row[6]) < _SCORE_TOLERANCE)
        gaps.append(np.abs(theirs[alike] - points).max(1, initial=0).min(initial=np.inf))
    return float(np.quantile(gaps, 1 - _TIES, method="higher"))


def _points(rows: Floats) -> Floats:
    """The corners' x and y, each sorted so that a half turn changes nothing; and the rest."""
    corners = np.sort(geometry.to_corners(rows[:, :5]), 1).reshape(-1, 8)
    return np.c_[corners, np.cos(rows[:, 5]), np.sin(rows[:, 5]), rows[:, 9:]]
