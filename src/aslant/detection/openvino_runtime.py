"""ONNX models on the CPU."""

import math
from collections import Counter
from functools import lru_cache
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
_ANY_SIZE = -1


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
        self._pixels_seen: Counter[tuple[int, int]] = Counter()
        self._variant = lru_cache(3)(self._compile)
        self._compiling = Lock()

    def prepare(self, height: int, width: int, windows: int, alone: bool) -> tuple[Infer, int]:
        # Powers of two keep the number of compiled variants small when sizes vary.
        room = 2 ** math.floor(math.log2(max(1, _PIXELS_AT_ONCE / (height * width))))
        streams = 1 if alone and windows == 1 else min(usable_cores(), room)
        self._pixels_seen[height, width] += windows * height * width
        if self._pixels_seen[height, width] < _PIXELS_WORTH_COMPILING:
            height = width = _ANY_SIZE
        static = bool(self.card.window)  # such a graph gives every prior, whatever its score
        width, height = self.card.window or (width, height)

        def infer(pixels: Bytes, min_score: float) -> Array:
            with self._compiling:
                compiled = self._variant(height, width, streams)
            request = compiled.create_infer_request()  # one kept for reuse would hold its window
            try:
                inputs = [pixels[None], np.array([min_score], np.float32)]
                request.start_async(inputs[:1] if static else inputs, share_inputs=True)
                request.wait()
            except RuntimeError as error:
                raise ModelError(f"{self.path}: failed to run: {_last_line(error)}") from error
            rows = request.get_output_tensor().data
            return rows[rows[:, 6] >= min_score] if static else rows.copy()

        # Spare callers have the next windows ready, as far as memory allows.
        return infer, max(streams + 1, min(3 * streams, room))

    def _compile(self, height: int, width: int, streams: int) -> Any:
        settings = {
            "NUM_STREAMS": streams,
            "ENABLE_CPU_PINNING": False,  # reading and merging share these cores
            "INFERENCE_PRECISION_HINT": "f32",  # the default, bfloat16, would round coordinates
        }
        try:
            model = self._model.clone()
            model.reshape({"pixels": [1, height, width, len(self.card.bands)]})
            return self._core.compile_model(model, "CPU", settings)
        except RuntimeError as error:
            raise ModelError(f"{self.path}: cannot be compiled: {_last_line(error)}") from error


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]
