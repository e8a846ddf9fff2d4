"""Many files of names and numbers, a record a line, split into fields in one pass.

Python's `split` and `float` would take most of the time of loading labels or scoring them.
"""

import codecs
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aslant.arrays import Array, Bools, Bytes, Floats, Ints
from aslant.errors import LabelError
from aslant.geometry.jit import inlined, kernel
from aslant.labels.limits import LARGEST_NUMBER
from aslant.labels.text import decode

_BREAK, _SEPARATOR = 2, 1
_KINDS = np.zeros(256, np.uint8)
_KINDS[list(b" \t,;\x1a")], _KINDS[list(b"\r\n")] = _SEPARATOR, _BREAK
_ZERO, _NINE, _PLUS, _MINUS, _POINT, _SMALL_E, _CAPITAL_E = b"09+-.eE"
_POWERS_OF_TEN = np.array([float(10**power) for power in range(300)])
_FILES_AT_ONCE = 1000


def batches(files: int) -> list[slice]:
    """Splitting so many files a batch at a time keeps the arrays small, and the time linear."""
    return [slice(start, start + _FILES_AT_ONCE) for start in range(0, files, _FILES_AT_ONCE)]


class Fields:
    """The lines that are not blank, as rows. Fields are numbered through all of them."""

    def __init__(self, origins: Sequence[Path], contents: Sequence[bytes]) -> None:
        self._origins = origins
        self._contents = [content.removeprefix(codecs.BOM_UTF8) for content in contents]
        self._data = b"\n".join([*self._contents, b""])
        self._offsets = np.cumsum([0, *(len(content) + 1 for content in self._contents)])
        data = np.frombuffer(self._data, np.uint8)
        self.starts, self.ends, self.values, opens_row = _split(data, _KINDS, _POWERS_OF_TEN)
        self.first = np.flatnonzero(opens_row)  # each row's first field
        self.last = np.append(self.first[1:], len(opens_row))[: len(self.first)] - 1

    def keep_rows(self, keep: Bools) -> None:
        self.first, self.last = self.first[keep], self.last[keep]

    @property
    def counts(self) -> Ints:
        return self.last - self.first + 1

    @property
    def files(self) -> Ints:
        """For each row, the index of its file."""
        return np.searchsorted(self._offsets, self.starts[self.first], "right") - 1

    @property
    def lines(self) -> Ints:
        """For each row, its line in its file, counted from 1."""
        data = np.frombuffer(self._data.replace(b"\r\n", b" \n"), np.uint8)
        breaks = np.flatnonzero(_KINDS[data] == _BREAK)
        before = np.searchsorted(breaks, self._offsets)[self.files]
        return np.searchsorted(breaks, self.starts[self.first]) - before + 1

    def numbers(self, first: Ints, width: int) -> Floats:
        """`width` fields from each of `first` on; NaN for one that is no number."""
        return self.values.take(first[:, None] + np.arange(width), mode="clip")

    def start_with(self, fields: Ints, character: bytes) -> Bools:
        starts = self.starts.take(fields, mode="clip")
        return np.frombuffer(self._data, np.uint8)[starts] == ord(character)

    def texts(self, first: Ints, last: Ints) -> tuple[Ints, list[str]]:
        """The text from each of `first` to each of `last`: its index, and the distinct texts."""
        data, known = self._data, dict[bytes, int]()
        starts, ends = self.starts[first], self.ends[last]
        new = _differs_from_previous(np.frombuffer(data, np.uint8), starts, ends)  # most repeat
        spans = zip(starts[new].tolist(), ends[new].tolist(), strict=True)
        ids = np.array([known.setdefault(data[a:b], len(known)) for a, b in spans], np.intp)
        ids = ids[np.cumsum(new) - 1]
        try:
            return ids, [text.decode() for text in known]
        except UnicodeDecodeError:
            for content, origin in zip(self._contents, self._origins, strict=True):
                decode(content, origin)  # names the file and the line
            raise

    def require(self, fine: Bools, expected: str) -> None:
        """Raises for the first row that is not `fine`, with its file and line."""
        if not fine.all():
            row = int(fine.argmin())
            file = self.files[row]
            decode(self._contents[file], self._origins[file])
            found = self._data[self.starts[self.first[row]] : self.ends[self.last[row]]].decode()
            raise LabelError(
                f"{self._origins[file]}, line {self.lines[row]}: expected {expected}; "
                f"found {found[:90]!r}"
            )


@kernel
def _differs_from_previous(data: Bytes, starts: Ints, ends: Ints) -> Bools:
    differs = np.empty(len(starts), np.bool_)
    for n in range(len(starts)):
        length = ends[n] - starts[n]
        differs[n] = n == 0 or length != ends[n - 1] - starts[n - 1]
        for at in range(0 if differs[n] else length):
            differs[n] |= data[starts[n] + at] != data[starts[n - 1] + at]
    return differs


@kernel
def _split(data: Bytes, kinds: Bytes, powers: Floats) -> tuple[Ints, Ints, Floats, Array]:
    """Each field's start, end and value, and whether it opens a line. `data` ends with a break."""
    count = 0
    for at in range(1, len(data)):
        count += (kinds[data[at - 1]] == 0) & (kinds[data[at]] != 0)
    starts, ends = np.empty(count, np.intp), np.empty(count, np.intp)
    values, opens_row = np.empty(count), np.empty(count, np.bool_)
    at = 0
    for field in range(count):
        opens_row[field] = field == 0
        while kinds[data[at]]:
            opens_row[field] |= kinds[data[at]] == _BREAK
            at += 1
        starts[field] = at
        values[field], at = _number_at(data, at, powers)
        while not kinds[data[at]]:
            values[field] = np.nan
            at += 1
        ends[field] = at
    return starts, ends, values, opens_row


@inlined
def _number_at(data: Bytes, at: int, powers: Floats) -> tuple[float, int]:
    """The decimal number at `at`, or NaN, and where it ends. Up to 15 digits, it equals float()."""
    sign, start = _sign_at(data, at)
    digits, at = _digits_at(data, start, 0.0)
    places, length = 0.0, at - start
    if data[at] == _POINT:
        start = at + 1
        digits, at = _digits_at(data, start, digits)
        places, length = float(at - start), length + at - start
    if data[at] == _SMALL_E or data[at] == _CAPITAL_E:
        exponent_sign, start = _sign_at(data, at + 1)
        exponent, at = _digits_at(data, start, 0.0)
        places, length = places - exponent_sign * exponent, length * (at - start)
    if not length or abs(places) >= len(powers):
        return np.nan, at
    value = digits / powers[int(places)] if places > 0 else digits * powers[int(-places)]
    return sign * value if value < LARGEST_NUMBER else np.nan, at


@inlined
def _sign_at(data: Bytes, at: int) -> tuple[float, int]:
    return -1.0 if data[at] == _MINUS else 1.0, at + ((data[at] == _MINUS) | (data[at] == _PLUS))


@inlined
def _digits_at(data: Bytes, at: int, value: float) -> tuple[float, int]:
    while _ZERO <= data[at] <= _NINE:
        value = value * 10 + (data[at] - _ZERO)
        at += 1
    return value, at
