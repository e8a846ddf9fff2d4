"""What a runtime offers, and the devices that it may run on."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from aslant.arrays import Array, Bytes
from aslant.card import Card
from aslant.errors import OptionError

# (H, W, bands) pixels and the lowest score to (K, 9) candidates, as Detector.forward lays them out.
Infer = Callable[[Bytes, float], Array]


class Runtime(Protocol):
    card: Card
    path: Path
    device: str

    def prepare(self, height: int, width: int, windows: int, alone: bool) -> tuple[Infer, int]:
        """For so many windows of one size: a function, and how many threads should call it at once.

        `alone` says that the job has no other scene.
        """


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise OptionError(f"unknown device {device!r}; choose from auto, cpu, cuda, cuda:N")
