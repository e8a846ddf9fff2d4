"""Four-sided polygons as WKB. All have one layout, so NumPy needs no geometry object for each."""

from operator import length_hint

import numpy as np

from aslant.arrays import Array, Bools, Floats

_HEADER = b"\x01" + np.array([3, 1, 5], "<u4").tobytes()  # little-endian polygon, 1 ring, 5 points
_RECORD = np.dtype([("header", f"V{len(_HEADER)}"), ("ring", "<f8", (5, 2))])


def as_wkb(rings: Floats) -> Array:
    """From (N, 5, 2) closed rings."""
    records = np.empty(len(rings), _RECORD)
    records["header"], records["ring"] = np.void(_HEADER), rings
    return records.view(f"V{_RECORD.itemsize}").astype(object)


def rings_in(wkb: Array) -> tuple[Bools, Floats]:
    """Which of any shapes, or None, have that layout; and their rings."""
    fits = np.fromiter(map(length_hint, wkb), np.intp, len(wkb)) == _RECORD.itemsize
    records = np.frombuffer(b"".join(wkb[fits].tolist()), _RECORD)
    fits[fits] = same = records["header"] == np.void(_HEADER)
    return fits, records["ring"][same]
