"""Safetensors models in torch, on CUDA or the CPU."""

from pathlib import Path

import torch

from aslant.arrays import Array, Bytes
from aslant.detection.runtime import Infer
from aslant.errors import ModelError
from aslant.models.detector import load_detector


class TorchRuntime:
    def __init__(self, path: Path, device: str) -> None:
        on_gpu = device != "cpu"
        if on_gpu and (torch.device(device).index or 0) >= torch.cuda.device_count():
            raise ModelError(f"{path}: cannot run on {device}: torch finds no such GPU")
        self.path, self.device = path, device
        self._detector = load_detector(path).to(device)
        self._detector.to(memory_format=torch.channels_last)
        self.card = self._detector.card
        self._workers = 3 if on_gpu else 1  # on the CPU, torch spreads one window over all cores

    def prepare(self, height: int, width: int, windows: int, alone: bool) -> tuple[Infer, int]:
        return self._infer, self._workers

    def _infer(self, pixels: Bytes, min_score: float) -> Array:
        with torch.inference_mode():
            batch = torch.tensor(pixels[None], device=self.device)
            return (
                self._detector(batch, torch.tensor([min_score], device=self.device)).cpu().numpy()
            )
