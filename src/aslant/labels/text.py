"""Reading and writing lines of text and numbers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from aslant.arrays import Floats
from aslant.errors import LabelError, cause_of

_ROWS_AT_ONCE = 20_000


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), path)
    except OSError as error:
        raise LabelError(f"{path}: {cause_of(error)}") from error


def decode(content: bytes, origin: Path) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise LabelError(f"{origin}, line {line}: not UTF-8 text; save it as UTF-8") from error


def parse_numbers(fields: list[str], origin: Path, lines: Sequence[int], width: int) -> Floats:
    """Fields as a (lines, width) array. `lines` has each row's line number, for the error."""
    try:
        numbers = np.fromiter(map(float, fields), float, len(fields))
    except ValueError:
        numbers = np.array([float(field) if is_number(field) else np.nan for field in fields])
    if not (fine := np.abs(numbers) < 1e12).all():
        first = int(fine.argmin())
        raise LabelError(
            f"{origin}, line {lines[first // width]}: {fields[first][:40]!r} is not a usable number"
        )
    return numbers.reshape(-1, width)


def is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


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
