"""Bytes and lines of text."""

from pathlib import Path

from aslant.errors import LabelError, cause_of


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


def one_line(text: str) -> str:
    """For formats that have no way to quote a line break."""
    return " ".join(text.splitlines())
