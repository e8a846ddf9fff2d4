"""ONNX models on the CPU."""

from collections import Counter
from functools import lru_cache
from pathlib import Path
from queue import Empty, SimpleQueue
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

_MOST_STREAMS = 4  # each holds a window's activations, so more cores widen streams instead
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
        self._streams = min(usable_cores(), _MOST_STREAMS)
        self.workers = self._streams + 1  # one to prepare a window while the others wait on theirs
        self._pixels_seen: Counter[tuple[int, int]] = Counter()
        self._variant = lru_cache(3)(self._compile)
        self._compiling = Lock()

    def prepare(self, height: int, width: int, windows: int, alone: bool) -> Infer:
        self._pixels_seen[height, width] += windows * height * width
        if self._pixels_seen[height, width] < _PIXELS_WORTH_COMPILING:
            height = width = _ANY_SIZE
        streams = 1 if alone and windows == 1 else self._streams

        def infer(pixels: Bytes, min_score: float) -> Array:
            with self._compiling:
                compiled, idle = self._variant(height, width, streams)
            try:
                request = idle.get_nowait()
            except Empty:
                request = compiled.create_infer_request()
            try:
                request.start_async([pixels[None], np.float32([min_score])], share_inputs=True)
                request.wait()
            except RuntimeError as error:
                raise ModelError(f"{self.path}: failed to run: {_last_line(error)}") from error
            candidates = request.get_output_tensor().data.copy()
            idle.put(request)
            return candidates

        return infer

    def _compile(self, height: int, width: int, streams: int) -> tuple[Any, SimpleQueue[Any]]:
        settings = {
            "NUM_STREAMS": streams,
            "ENABLE_CPU_PINNING": False,  # reading and merging share these cores
            "INFERENCE_PRECISION_HINT": "f32",  # the default, bfloat16, would round coordinates
        }
        try:
            model = self._model.clone()
            model.reshape({"pixels": [1, height, width, len(self.card.bands)]})
            return self._core.compile_model(model, "CPU", settings), SimpleQueue()
        except RuntimeError as error:
            raise ModelError(f"{self.path}: cannot be compiled: {_last_line(error)}") from error


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]
