"""Text with a row for each object, made a column at a time.

Python takes about 0.3 µs to format a number, and a compiled kernel would delay the first `detect`.
So NumPy fills a table of four-byte words, padded with a byte that UTF-8 never has, which is then
dropped.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from aslant.arrays import Array, Bools, Floats, Ints
from aslant.imagery import Image
from aslant.objects import Objects

_PAD = b"\xff"
_EMPTY = np.uint32(0xFFFFFFFF)
_GROUP = 10_000  # four digits fill a word
_LARGEST = 1e18
_WORDS_AT_ONCE = 1 << 19  # a table of this size stays in the processor's cache
_WORDS_A_NUMBER = 4  # roughly


def _words(texts: Sequence[str]) -> Array:
    """(texts, words)"""
    encoded = [text.encode(errors="replace") for text in texts]
    width = -(-max(map(len, encoded), default=0) // 4)
    padded = b"".join(text.ljust(4 * width, _PAD) for text in encoded)
    return np.frombuffer(padded, np.uint32).reshape(len(texts), width)


class _Digits(NamedTuple):
    """The word for each group of four digits. Adding `_GROUP` gives it with all its zeros."""

    leading: Array  # without zeros in front
    units: Array  # the same, but 0 stays
    trailing: Array  # without zeros behind


@cache
def _digits() -> _Digits:
    digits = np.arange(_GROUP)[:, None] // [1000, 100, 10, 1] % 10
    leading, trailing = digits.cumsum(1) == 0, digits[:, ::-1].cumsum(1)[:, ::-1] == 0
    full = (digits + ord("0")).astype(np.uint8)
    tables = (
        np.r_[np.where(dropped, np.uint8(_PAD[0]), full), full].view(np.uint32)[:, 0]
        for dropped in (leading, leading & [True, True, True, False], trailing)
    )
    return _Digits(*tables)


_MINUS, _POINT = _words(["-", "."])[:, 0]


class Numbers(NamedTuple):
    """(N,) values for one place in a template, or (N, K) for K places."""

    values: Array
    decimals: int = 0
    fixed: bool = False  # whether zeros behind are written too
    missing: str = "null"  # for what is not finite

    @property
    def width(self) -> int:
        return _WORDS_A_NUMBER

    def places(self) -> list["Numbers"]:
        return [self._replace(values=values) for values in np.atleast_2d(self.values.T)]

    def words(self, rows: Ints) -> list[Array]:
        values: Floats = self.values[rows].astype(float)
        size = np.abs(values)
        known = size < _LARGEST
        if not (complete := known.all()):
            size[~known] = 0
        whole = size.astype(np.int64)
        fraction = np.rint((size - whole) * 10**self.decimals).astype(np.int64)
        carry = fraction == 10**self.decimals
        whole += carry
        fraction[carry] = 0
        words = [*self._whole(whole), *self._fraction(fraction)]
        if (negative := (values < 0) & ((whole | fraction) != 0)).any():
            words.insert(0, np.where(negative, _MINUS, _EMPTY))
        if complete:
            return words
        gaps = [np.where(known, _EMPTY, word) for word in _words([self.missing])[0]]
        return [*(np.where(known, word, _EMPTY) for word in words), *gaps]

    def _whole(self, whole: Ints) -> list[Array]:
        words, table = [], _digits().units
        while whole.max() >= _GROUP:
            above = whole // _GROUP
            words.append(table.take(whole - (above - (above > 0)) * _GROUP))
            whole, table = above, _digits().leading
        return [table.take(whole), *reversed(words)]

    def _fraction(self, fraction: Ints) -> list[Array]:
        if not self.decimals:
            return []
        words, spare = [], -self.decimals % 4
        fraction, keep_zeros = fraction * 10**spare, np.full(len(fraction), self.fixed)
        for _ in range(0, self.decimals, 4):
            above = fraction // _GROUP
            group = fraction - above * _GROUP
            words.append(_digits().trailing.take(group + keep_zeros * _GROUP))
            fraction, keep_zeros = above, keep_zeros | (group > 0)
        words[0] |= np.frombuffer((_PAD * spare).rjust(4, b"\0"), np.uint32)
        return [np.where(keep_zeros, _POINT, _EMPTY), *reversed(words)]


class Texts:
    """One of `choices` for each row. They come quoted as the format needs."""

    def __init__(self, choices: Sequence[str], ids: Ints | Bools) -> None:
        self._words, self._ids = _words(choices).T, ids
        self.width = len(self._words)

    def words(self, rows: Ints) -> list[Array]:
        return list(self._words.take(self._ids[rows], 1))


class Rows:
    """A template with `%s` for each column. As a column itself, it is empty except `where`."""

    def __init__(self, template: str, *columns: "Column", where: Bools | None = None) -> None:
        self._literals = [_words([text])[0] for text in template.split("%s")]
        self._columns = [p for c in columns for p in (c.places() if type(c) is Numbers else [c])]
        self._where = where
        self.width: int = sum(map(len, self._literals)) + sum(c.width for c in self._columns)

    def words(self, rows: Ints) -> list[Array]:
        where = np.True_ if self._where is None else self._where[rows]
        if not where.any():
            return []
        words = list(self._literals[0])
        for column, literal in zip(self._columns, self._literals[1:], strict=True):
            words += [*column.words(rows), *literal]
        return words if where.all() else [np.where(where, word, _EMPTY) for word in words]

    def text(self, rows: Ints) -> Iterator[bytes]:
        """These rows, in parts."""
        return (_unpadded(self._table(block)) for block in self._blocks(rows))

    def by_image(self, objects: Objects) -> Iterator[tuple[Image, bytes]]:
        """Each image with the rows of its objects."""
        blocks = self._blocks(np.argsort(objects.image_ids, kind="stable"))
        counts = np.bincount(objects.image_ids, minlength=len(objects.images))
        text, ends, row = b"", [0], 0
        for image, wanted in zip(objects.images, counts.tolist(), strict=True):
            parts = []
            while wanted:
                if row == len(ends) - 1:
                    table = self._table(next(blocks))
                    lengths = (table.view(np.uint8) != _PAD[0]).sum(1, np.uint32)
                    text, ends, row = _unpadded(table), [0, *lengths.cumsum().tolist()], 0
                taken = min(wanted, len(ends) - 1 - row)
                parts.append(text[ends[row] : ends[row + taken]])
                row, wanted = row + taken, wanted - taken
            yield image, b"".join(parts)

    def _blocks(self, rows: Ints) -> Iterator[Ints]:
        step = max(1, _WORDS_AT_ONCE // self.width)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def _table(self, rows: Ints) -> Array:
        words = self.words(rows)
        table = np.empty((len(words), len(rows)), np.uint32)
        for index, word in enumerate(words):
            table[index] = word
        return np.ascontiguousarray(table.T)


Column = Numbers | Texts | Rows


def _unpadded(table: Array) -> bytes:
    return table.tobytes().translate(None, _PAD)


def json_texts(choices: Sequence[object], ids: Ints | Bools) -> Texts:
    return Texts([json.dumps(choice) for choice in choices], ids)


def json_flags(flags: Bools) -> Texts:
    return json_texts([False, True], flags)


def json_list(items: Iterable[bytes]) -> Iterator[bytes]:
    """From items that each start with a comma, as rows can."""
    parts = iter(items)
    yield b"[" + next(parts, b"")[1:]
    yield from parts
    yield b"]"


def json_object(members: dict[str, Any], key: str, value: Iterable[bytes]) -> Iterator[bytes]:
    """`members`, and one more whose value is JSON already."""
    yield json.dumps(members | {key: None}).removesuffix("null}").encode()
    yield from value
    yield b"}"
