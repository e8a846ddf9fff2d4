"""CSV as tools and spreadsheets save it: any of three delimiters, and perhaps a title above."""

import csv
import io
from collections.abc import Collection, Iterator
from typing import NamedTuple

from aslant.errors import LabelError
from aslant.labels.documents import Document
from aslant.labels.limits import MOST_COLUMNS
from aslant.labels.text import decode

_SEARCHED = 65_536  # bytes in which the header is looked for


class Header(NamedTuple):
    names: list[str]  # in lower case
    delimiter: str
    line: int


def header_of(document: Document, needed: Collection[str]) -> Header | None:
    """The first line that names all the columns that are `needed`."""
    for number, raw in enumerate(document.content[:_SEARCHED].splitlines(), 1):
        line = raw.decode("utf-8-sig", "replace").lower()
        if all(name in line for name in needed):
            delimiter = max(",;\t", key=line.count)
            cells = next(
                csv.reader([line.rstrip(delimiter)], delimiter=delimiter, skipinitialspace=True)
            )
            if set(needed) <= set(names := [cell.strip() for cell in cells]):
                return Header(names, delimiter, number)
    return None


def table_of(
    document: Document, needed: Collection[str]
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The columns' names; and each row that is not empty, with its line and a cell for each."""
    decode(document.content, document.path)  # for its error, which names the line
    if (header := header_of(document, needed)) is None:
        raise LabelError(f"{document.path}: has no header with the columns {', '.join(needed)}")
    if len(header.names) > MOST_COLUMNS:
        raise LabelError(f"{document.path}: has more than {MOST_COLUMNS:,} columns")
    return header.names, _rows(document, header)


def _rows(document: Document, header: Header) -> Iterator[tuple[int, list[str]]]:
    lines, width = io.TextIOWrapper(io.BytesIO(document.content), "utf-8"), len(header.names)
    for _ in range(header.line):
        lines.readline()
    largest = min(len(document.content), 2**31 - 1)  # a cell may hold JSON
    csv.field_size_limit(max(csv.field_size_limit(), largest))
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if not any(map(str.strip, row)):
                continue
            if len(row) != width:
                if any(map(str.strip, row[width:])):
                    raise csv.Error(f"has {len(row)} cells where the header has {width}")
                row = row[:width] + [""] * (width - len(row))
            yield header.line + reader.line_num, row
    except csv.Error as error:
        line = header.line + reader.line_num
        raise LabelError(f"{document.path}, line {line}: {error}") from error
