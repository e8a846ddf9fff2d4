"""Reading and writing lines of text and numbers."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aslant.arrays import Floats
from aslant.errors import LabelError, cause_of

_ROWS_AT_ONCE = 20_000


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise LabelError(f"{path}: {cause_of(error)}") from error


def decode(content: bytes, origin: Path) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise LabelError(f"{origin}, line {line}: not UTF-8 text; save it as UTF-8") from error


def format_rows(template: str, numbers: Floats, missing: str = "") -> Iterator[str]:
    """A string for each row of numbers, with `missing` for NaN. No label in it may hold "nan"."""
    for start in range(0, len(numbers), _ROWS_AT_ONCE):
        block = numbers[start : start + _ROWS_AT_ONCE]
        block = np.where(np.isfinite(block), block, np.nan)
        text = ((template + "\n") * len(block)) % tuple(block.ravel().tolist())
        yield from text.replace("nan", missing).splitlines()


def one_line(text: str) -> str:
    """For formats that have no way to quote a line break."""
    return " ".join(text.splitlines())
