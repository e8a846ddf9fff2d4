"""Bytes and lines of text."""

import stat
from pathlib import Path

from aslant.errors import LabelError, cause_of
from aslant.labels.limits import LARGEST_FILE


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    try:
        require_readable(path)
        with path.open("rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        raise LabelError(f"{path}: {cause_of(error)}") from error


def require_readable(path: Path) -> None:
    """A device or a pipe may never end."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise LabelError(f"{path}: is not a plain file")
    if status.st_size > LARGEST_FILE:
        raise LabelError(f"{path}: is over {LARGEST_FILE >> 30} GB; split it into several files")


def decode(content: bytes, origin: Path) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise LabelError(f"{origin}, line {line}: not UTF-8 text; save it as UTF-8") from error


def one_line(text: str) -> str:
    """For formats that have no way to quote a line break."""
    return " ".join(text.splitlines())
