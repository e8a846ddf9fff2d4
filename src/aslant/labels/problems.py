"""What is doubtful about a set of labels that can still be used."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from aslant.errors import warn

_NUMBERED_BY = {".json": "record", ".geojson": "feature", ".gpkg": "feature", ".shp": "feature"}


def place(file: Path, line: int) -> str:
    """A file and a line in it; or a record's number, in formats that have no lines to speak of."""
    return f"{file}, {_NUMBERED_BY.get(file.suffix.lower(), 'line')} {line}" if line else str(file)


@dataclass(frozen=True)
class Problem:
    kind: str
    file: Path
    line: int  # 0 where the whole file is meant
    message: str

    def __str__(self) -> str:
        return f"{place(self.file, self.line)}: {self.message}"


def by_kind(problems: Iterable[Problem]) -> dict[str, list[Problem]]:
    kinds: dict[str, list[Problem]] = {}
    for problem in problems:
        kinds.setdefault(problem.kind, []).append(problem)
    return kinds


def warn_of(problems: Iterable[Problem]) -> None:
    """One warning for each kind."""
    for first, *rest in by_kind(problems).values():
        warn(f"{first}" + (f" (and {len(rest):,} more; aslant inspect lists them)" if rest else ""))
