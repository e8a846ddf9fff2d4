"""Graphs that have been checked: against their detector, and on labelled images."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import onnx

from aslant.api.evaluating import try_model
from aslant.api.model import Model
from aslant.api.training_data import TrainingData, protocol_for
from aslant.arrays import Bytes
from aslant.card import Card
from aslant.detection.openvino_runtime import OpenVinoRuntime
from aslant.evaluation import Scores
from aslant.export.agreement import check_agreement
from aslant.export.graph import save_graph, to_onnx
from aslant.export.scratch import scratch_folder
from aslant.models.detector import Detector
from aslant.reports.demo_scene import draw_scene

TIMED_WINDOW = 1024, 1024
_PROBE = 320, 224
_TIMED_RUNS = 15


@dataclass(frozen=True)
class Measured:
    scores: Scores
    milliseconds: float  # for one window of 1024 x 1024, or of a static graph's size


def checked_graph(
    detector: Detector, window: tuple[int, ...] = ()
) -> tuple[onnx.ModelProto, float]:
    """The float graph, and how many pixels its boxes are from the detector's."""
    graph = to_onnx(detector, window)
    return graph, check_agreement(detector, graph, _drawn(detector.card, window or _PROBE))


def _drawn(card: Card, size: tuple[int, ...]) -> list[Bytes]:
    """Three different parts of the drawn scene, with as many bands as the model takes."""
    scene = draw_scene()
    rows, columns, bands = np.ogrid[: size[1], : size[0], : len(card.bands)]
    height, width, _ = scene.shape
    return [
        scene[(rows + n * height // 3) % height, (columns + n * width // 3) % width, bands % 3]
        for n in range(3)
    ]


@contextmanager
def _running(graph: onnx.ModelProto) -> Iterator[OpenVinoRuntime]:
    with scratch_folder() as folder:
        save_graph(graph, path := folder / "model.onnx")
        yield OpenVinoRuntime(path)


def score_graph(graph: onnx.ModelProto, data: TrainingData) -> Scores:
    with _running(graph) as runtime:
        trial = try_model(Model(runtime), data.checked, **data.detecting)
    return trial.scores(protocol_for(runtime.card))


def time_graph(graph: onnx.ModelProto) -> float:
    """The best of a few runs on all cores, in milliseconds."""
    with _running(graph) as runtime:
        pixels = _drawn(runtime.card, runtime.card.window or TIMED_WINDOW)[0]
        height, width, _ = pixels.shape
        runtime.prepare(height, width, 1_000, True)  # so many earn a graph for their size
        infer, _ = runtime.prepare(height, width, 1, True)
        infer(pixels, 0.25)
        moments = [time.perf_counter()]
        for _ in range(_TIMED_RUNS):
            infer(pixels, 0.25)
            moments.append(time.perf_counter())
    return 1000 * float(np.diff(moments).min())
