"""Safetensors models in torch: on CUDA in batches and half precision, or on the CPU."""

from concurrent.futures import Future
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import torch

from aslant.arrays import Array, Bytes
from aslant.detection.runtime import Infer
from aslant.errors import ModelError
from aslant.models.detector import Detector
from aslant.models.storage import load_detector

_BATCH_PIXELS = 16e6  # enough to fill a large GPU, in about 1 GB of its memory
_LARGEST_BATCH = 32


class _Waiting(NamedTuple):
    pixels: torch.Tensor
    min_score: float
    rows: "Future[Array]"


class TorchRuntime:
    """Windows that arrive while the device is busy run together as its next batch."""

    def __init__(self, path: Path, device: str, detector: Detector | None = None) -> None:
        """`detector` stands in for a file that is not written yet."""
        self.batched = self.half = device != "cpu"  # torch spreads one window over a CPU's cores
        if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
            raise ModelError(f"{path}: cannot run on {device}: torch finds no such GPU")
        self.path, self.device = path, device
        self._detector = (detector or load_detector(path)).to(device)
        self._detector.to(memory_format=torch.channels_last)
        self.card = self._detector.card
        self._waiting: list[_Waiting] = []
        self._running = Lock()

    def prepare(self, height: int, width: int, windows: int, alone: bool) -> tuple[Infer, int]:
        # Twice a batch, so that one is read and scaled while the other runs.
        return self._infer, 1 + 2 * _batch_size(height, width) if self.batched else 2

    def _infer(self, pixels: Bytes, min_score: float) -> Array:
        tensor = torch.from_numpy(pixels)
        mine = _Waiting(
            tensor if self.device == "cpu" else tensor.pin_memory(), min_score, Future()
        )
        self._waiting.append(mine)
        with self._running:
            if not mine.rows.done():
                others = [w for w in self._waiting if w is not mine and _alike(w, mine)]
                batch = [mine, *others][: _batch_size(*pixels.shape[:2]) if self.batched else 1]
                for position in reversed(range(len(self._waiting))):  # others only ever append
                    if any(self._waiting[position] is taken for taken in batch):
                        del self._waiting[position]
                self._run(batch)
        return mine.rows.result()

    def _run(self, batch: list[_Waiting]) -> None:
        kind = torch.device(self.device).type
        try:
            with torch.inference_mode(), torch.autocast(kind, torch.float16, self.half):
                pixels = torch.stack([w.pixels.to(self.device, non_blocking=True) for w in batch])
                min_score = torch.tensor([batch[0].min_score], device=self.device)
                rows = self._detector(pixels, min_score).cpu().numpy()
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[0]
            for waiting in batch:
                waiting.rows.set_exception(ModelError(f"{self.path}: failed to run: {cause}"))
            return
        for number, waiting in enumerate(batch):
            waiting.rows.set_result(rows[rows[:, 8] == number])


def _alike(a: _Waiting, b: _Waiting) -> bool:
    return a.pixels.shape == b.pixels.shape and a.min_score == b.min_score


def _batch_size(height: int, width: int) -> int:
    return int(min(max(1, _BATCH_PIXELS // (height * width)), _LARGEST_BATCH))
