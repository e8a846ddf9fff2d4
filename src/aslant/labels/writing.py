"""The formats that objects can be written in, and the checks that come before writing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aslant.errors import OutputError
from aslant.imagery import Image
from aslant.labels import dota, dota_tasks, gis, table
from aslant.objects import Objects


@dataclass(frozen=True)
class Writer:
    write: Callable[[Objects, Path], None]
    suffixes: tuple[str, ...] = ()  # those that select it
    check: Callable[[Sequence[Image]], object] | None = None  # raises if any does not fit
    files: Callable[[Sequence[str], Path], list[Path]] = lambda names, target: [target]
    for_ranking: bool = False  # whether it is scored by AP, and so wants doubtful objects too


def _dota_files(names: Sequence[str], target: Path) -> list[Path]:
    files = dota.dota_files(names, target)
    dota.refuse_to_replace_labels(files)
    return files


WRITERS = {
    "geojson": Writer(gis.write_geojson, (".geojson", ".json"), gis.require_lon_lat),
    "gpkg": Writer(gis.write_geopackage, (".gpkg",), gis.common_crs),
    "csv": Writer(table.write_csv, (".csv",)),
    "dota": Writer(dota.write_dota, (".txt",), files=_dota_files),
    "task1": Writer(partial(dota_tasks.write_task, task=1), (".zip",), for_ranking=True),
    "task2": Writer(partial(dota_tasks.write_task, task=2), for_ranking=True),
}


def writer_for(target: Path, name: str | None) -> Writer:
    """The named format, or the one that the suffix stands for."""
    if name is not None:
        if name not in WRITERS:
            raise OutputError(
                f"{target}: unknown format {name!r}; choose from {', '.join(WRITERS)}"
            )
        return WRITERS[name]
    for writer in WRITERS.values():
        if target.suffix.lower() in writer.suffixes:
            return writer
    suffixes = " ".join(suffix for writer in WRITERS.values() for suffix in writer.suffixes)
    raise OutputError(
        f"{target}: unknown suffix; use one of {suffixes}, or give --format ({', '.join(WRITERS)})"
    )
