"""Whether a float graph gives what its detector gives."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch

from aslant import geometry
from aslant.arrays import Array, Bytes, Floats
from aslant.errors import ModelError
from aslant.models.detector import Detector
from aslant.telemetry import no_telemetry

with no_telemetry():
    import onnxruntime
    import openvino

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
    content = model.SerializeToString()
    with no_telemetry():
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        core = openvino.Core()
        compiled = core.compile_model(
            core.read_model(content), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
        )
        results = {"ONNX Runtime": session.run(None, feed)[0], "OpenVINO": compiled(feed)[0]}
    gaps = {name: _gap(expected, rows.astype(float)) for name, rows in results.items()}
    for name, gap in gaps.items():
        if not gap <= TOLERANCE:
            raise ModelError(
                f"{detector.card.name}: in {name}, the export's boxes are {gap:.2g} px from the "
                "original's, so it was not written"
            )
    return max(gaps.values())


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
