"""Accepting torch tensors without importing torch."""

import sys
from typing import Any

import numpy as np

from aslant.arrays import Array, Floats


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_floats(values: Any) -> Floats:
    """Anything array-like as contiguous float64."""
    if is_tensor(values):
        values = values.detach().cpu().double().numpy()
    return np.require(values, np.float64, ["C", "W", "E"])  # one signature for the kernels


def as_boxes(values: Any) -> Floats:
    """Anything array-like as (N, 5) boxes. One box may come as five numbers."""
    boxes = as_floats(values)
    if boxes.size and (boxes.ndim not in (1, 2) or boxes.shape[-1] != 5):
        raise ValueError(f"boxes must have shape (N, 5): cx, cy, w, h, angle; got {boxes.shape}")
    return boxes.reshape(-1, 5)


def like(template: Any, result: Array) -> Any:
    """`result` as a tensor beside `template` if that is one, and else unchanged."""
    if not is_tensor(template):
        return result
    tensor = sys.modules["torch"].from_numpy(result)
    if tensor.is_floating_point() and template.is_floating_point():
        tensor = tensor.to(template.dtype)
    return tensor.to(template.device)
