"""A detector's shapes without its memory, to learn whether it can be built at all."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from aslant.card import Card
from aslant.errors import ModelError
from aslant.models.detector import Detector

MOST_WEIGHTS = 500_000_000  # as float32, what an ONNX file can hold


class _Hollow(TorchFunctionMode):
    """Weights are made on the meta device and never filled, which would import torch's compiler."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = (kwargs or {}) | ({"device": "meta"} if func is torch.empty else {})
        first, name = args[0] if args else kwargs.get("tensor"), func.__name__
        fills = name.endswith("_") and not name.endswith("__")
        return first if fills and getattr(first, "is_meta", False) else func(*args, **kwargs)


def outline(card: Card) -> Detector:
    with _Hollow():
        detector = Detector(card)
    if (count := weight_count(detector)) > MOST_WEIGHTS:
        raise ModelError(f"the network would have {count:,} weights; {MOST_WEIGHTS:,} is the most")
    return detector


def weight_count(detector: Detector) -> int:
    return sum(weight.numel() for weight in detector.parameters())
