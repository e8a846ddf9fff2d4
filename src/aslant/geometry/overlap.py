"""Exact IoU of boxes: as a matrix, pair by pair, or only where it is above zero."""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from aslant.arrays import Floats, Ints
from aslant.cores import usable_cores
from aslant.geometry.frames import frame_at, frames_of
from aslant.geometry.index import meeting_pairs
from aslant.geometry.intersection import Frame, frame_iou
from aslant.geometry.jit import inlined, kernel
from aslant.geometry.tensors import as_boxes, as_floats, is_tensor, like

_PAIRS_IN_FLIGHT = 1 << 21  # bounds torch's temporaries
_PAIRS_PER_THREAD = 100_000  # fewer are done before a thread has started
_BATCH = 128  # pairs gathered at a time, so that the arithmetic on them vectorises


def iou(a: Any, b: Any) -> Any:
    """IoU of every box in `a` (N, 5) with every box in `b` (M, 5): (N, M).

    NumPy or torch in, the same out. Tensors stay on their device and keep their gradients.
    """
    if _needs_torch(a, b):
        a, b = (boxes.reshape(-1, 5) for boxes in _as_tensors(a, b))
        parts = a.split(max(1, _PAIRS_IN_FLIGHT // max(1, len(b))))
        return sys.modules["torch"].cat([paired_iou(part[:, None], b) for part in parts])
    (frames_a, bounds_a), (frames_b, bounds_b) = frames_of(as_boxes(a)), frames_of(as_boxes(b))
    if _mostly_apart(bounds_a, bounds_b):
        matrix = np.zeros((len(frames_a), len(frames_b)))
        rows, columns = meeting_pairs(bounds_a, bounds_b)
        matrix[rows, columns] = _listed_iou(frames_a, frames_b, rows, columns)
    else:
        matrix = _full_matrix(frames_a, frames_b)
    return like(a if is_tensor(a) else b, matrix)


def paired_iou(a: Any, b: Any, *, double: bool = True) -> Any:
    """IoU of a[i] with b[i], for (..., 5) boxes that broadcast together.

    `double=False` keeps tensors in their own precision, which is enough for a loss.
    """
    if _needs_torch(a, b):
        a, b = _as_tensors(a, b)
        exact = double and a.device.type != "mps"  # Apple GPUs have no float64
        p, r = (_tensor_frame(boxes.double() if exact else boxes) for boxes in (a, b))
        return frame_iou(p, r).to(a.dtype)
    first, second = as_floats(a), as_floats(b)
    frames = [frames_of(as_boxes(x.reshape(-1, x.shape[-1])))[0] for x in (first, second)]
    shape = np.broadcast_shapes(first.shape[:-1], second.shape[:-1])
    rows, columns = (
        np.broadcast_to(np.arange(x.size // 5).reshape(x.shape[:-1]), shape).flatten()
        for x in (first, second)
    )
    values = _listed_iou(frames[0], frames[1], rows, columns)
    return like(a if is_tensor(a) else b, values.reshape(shape))


def sparse_iou(a: Any, b: Any) -> tuple[Any, Any, Any]:
    """The pairs that overlap, in no set order: indices into `a`, indices into `b`, and IoU.

    Time and memory follow the number of boxes and of such pairs, not N x M.
    """
    (frames_a, bounds_a), (frames_b, bounds_b) = frames_of(as_boxes(a)), frames_of(as_boxes(b))
    rows, columns = meeting_pairs(bounds_a, bounds_b)
    values = _listed_iou(frames_a, frames_b, rows, columns)
    overlapping = np.flatnonzero(values)
    template = a if is_tensor(a) else b
    rows, columns = like(template, rows[overlapping]), like(template, columns[overlapping])
    if _needs_torch(a, b):
        a, b = _as_tensors(a, b)
        return rows, columns, paired_iou(a.reshape(-1, 5)[rows], b.reshape(-1, 5)[columns])
    return rows, columns, like(template, values[overlapping])


def _needs_torch(*values: Any) -> bool:
    """Plain tensors on the CPU are better served by the kernels."""
    return any(is_tensor(x) and (x.requires_grad or x.device.type != "cpu") for x in values)


def _as_tensors(a: Any, b: Any) -> tuple[Any, Any]:
    template = a if _needs_torch(a) else b
    torch = sys.modules["torch"]
    dtype = template.dtype if template.is_floating_point() else torch.float32
    a, b = (torch.as_tensor(x, dtype=dtype, device=template.device) for x in (a, b))
    if a.shape[-1:] != (5,) or b.shape[-1:] != (5,):
        raise ValueError(f"boxes must have five numbers each; got {a.shape} and {b.shape}")
    return a, b


def _tensor_frame(boxes: Any) -> Frame:
    x, y, width, height, angle = boxes.unbind(-1)
    return x, y, width.abs() / 2, height.abs() / 2, angle.cos(), angle.sin()


@inlined
def _column(table: Floats, n: int) -> Frame:
    return table[0, n], table[1, n], table[2, n], table[3, n], table[4, n], table[5, n]


def _mostly_apart(bounds_a: Floats, bounds_b: Floats) -> bool:
    """Whether, going by a sample, a search for neighbours beats computing every pair."""
    rows, columns = len(bounds_a), len(bounds_b)
    if rows * columns < 10_000 + 30 * (rows + columns):
        return False
    a, b = bounds_a[:: rows // 16, None], bounds_b[:: columns // 16]
    return bool(((a[..., :2] <= b[:, 2:]) & (a[..., 2:] >= b[:, :2])).all(-1).mean() < 0.1)


def _full_matrix(a: Floats, b: Floats) -> Floats:
    matrix, transposed = np.empty((len(a), len(b))), b.T.copy()
    threads = min(usable_cores(), matrix.size // _PAIRS_PER_THREAD)
    if threads < 2:
        _fill_rows(a, transposed, matrix)
    else:
        with ThreadPoolExecutor(threads) as pool:
            parts = (
                np.array_split(a, threads),
                [transposed] * threads,
                np.array_split(matrix, threads),
            )
            list(pool.map(_fill_rows, *parts))
    return matrix


@kernel
def _fill_rows(a: Floats, b: Floats, matrix: Floats) -> None:
    """`b` comes transposed, so that the loop over it vectorises."""
    for i in range(len(a)):
        frame = frame_at(a, i)
        for j in range(matrix.shape[1]):
            matrix[i, j] = frame_iou(frame, _column(b, j))


@kernel
def _listed_iou(a: Floats, b: Floats, rows: Ints, columns: Ints) -> Floats:
    values = np.empty(len(rows))
    first, second = np.empty((6, _BATCH)), np.empty((6, _BATCH))
    for start in range(0, len(rows), _BATCH):
        batch = values[start : start + _BATCH]
        for k in range(len(batch)):
            for field in range(6):
                first[field, k] = a[rows[start + k], field]
                second[field, k] = b[columns[start + k], field]
        for k in range(len(batch)):
            batch[k] = frame_iou(_column(first, k), _column(second, k))
    return values
