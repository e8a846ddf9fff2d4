"""ONNX models on the CPU."""

import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from aslant.arrays import Array, Bytes
from aslant.card import METADATA_KEY, Card
from aslant.cores import usable_cores
from aslant.detection.runtime import Infer
from aslant.errors import ModelError
from aslant.telemetry import no_telemetry

with no_telemetry():
    import openvino

# OpenVINO sets up its link to NumPy on first use, and deadlocks if two threads get there.
openvino.Tensor(np.zeros(1, openvino.Type.u8.to_dtype()), shared_memory=True).data.copy()

_PIXELS_AT_ONCE = 20e6  # bounds memory: on large windows, more cores widen streams instead
_PIXELS_WORTH_COMPILING = 32e6  # a fixed size runs a fifth faster, but compiling it takes 0.3 s
_PIXELS_A_CALL = 512 * 512  # a graph for any size loses as much on a smaller window
_FEWEST_KEPT, _PIXELS_KEPT, _PIXELS_A_GRAPH = 3, 16e6, 1e6  # a graph's own memory, as pixels

Size = tuple[int, int]  # height and width
_ANY_SIZE = -1, -1


class OpenVinoRuntime:
    device = "cpu"

    def __init__(self, path: Path) -> None:
        self.path = path
        self._core = openvino.Core()
        try:
            self._model = self._core.read_model(path)
        except RuntimeError as error:
            raise ModelError(f"{path}: damaged, or not an ONNX model") from error
        key = ["framework", METADATA_KEY]
        text = self._model.get_rt_info(key).astype(str) if self._model.has_rt_info(key) else None
        self.card = Card.from_json(text, path)
        self._pixels_due: Counter[Size] = Counter()
        self._variants: dict[tuple[Size, int], Any] = {}  # the last used comes last
        self._compiling = Lock()

    def prepare(self, height: int, width: int, windows: int, alone: bool) -> tuple[Infer, int]:
        # Powers of two keep the number of compiled variants small when sizes vary.
        room = 2 ** math.floor(math.log2(max(1, _PIXELS_AT_ONCE / (height * width))))
        streams = 1 if alone and windows == 1 else min(usable_cores(), room)
        self._pixels_due[height, width] += windows * max(height * width, _PIXELS_A_CALL)
        size = height, width
        if static := bool(self.card.window):  # such a graph gives every prior, whatever its score
            size = self.card.window[1], self.card.window[0]
        elif self._pixels_due[size] < _PIXELS_WORTH_COMPILING:
            size = _ANY_SIZE

        def infer(pixels: Bytes, min_score: float) -> Array:
            # A request kept for reuse would hold its window.
            request = self._variant(size, streams).create_infer_request()
            try:
                inputs = [pixels[None], np.array([min_score], np.float32)]
                request.start_async(inputs[:1] if static else inputs, share_inputs=True)
                request.wait()
            except RuntimeError as error:
                raise ModelError(f"{self.path}: failed to run: {_last_line(error)}") from error
            rows = request.get_output_tensor().data
            return rows[rows[:, 6] >= min_score] if static else rows.copy()

        # Streams tend to finish together, so each has its next window ready; more if memory allows.
        return infer, max(2 * streams, min(3 * streams, room))

    def _variant(self, size: Size, streams: int) -> Any:
        """A size that is dropped must earn its graph again, so compiling never takes over."""
        with self._compiling:
            variants = self._variants
            compiled = variants.pop((size, streams), None) or self._compile(size, streams)
            variants[size, streams] = compiled
            while len(variants) > _FEWEST_KEPT and _held(variants) > _PIXELS_KEPT:
                del variants[oldest := next(iter(variants))]
                self._pixels_due[oldest[0]] = 0
            return compiled

    def _compile(self, size: Size, streams: int) -> Any:
        settings = {
            "NUM_STREAMS": streams,
            "ENABLE_CPU_PINNING": False,  # reading and merging share these cores
            "INFERENCE_PRECISION_HINT": "f32",  # the default, bfloat16, would round coordinates
        }
        try:
            model = self._model.clone()
            model.reshape({"pixels": [1, *size, len(self.card.bands)]})
            return self._core.compile_model(model, "CPU", settings)
        except RuntimeError as error:
            raise ModelError(f"{self.path}: cannot be compiled: {_last_line(error)}") from error


def _held(variants: Iterable[tuple[Size, int]]) -> float:
    return sum(height * width + _PIXELS_A_GRAPH for (height, width), _ in variants)


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]
