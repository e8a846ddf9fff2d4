"""Every format by name. A new one is a module in `formats` and an entry here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aslant.imagery import Image
from aslant.labels.destination import Destination
from aslant.labels.documents import Document
from aslant.labels.formats import (
    coco,
    cvat,
    dota,
    dota_tasks,
    geoparquet,
    label_studio,
    labelme,
    map_labels,
    map_output,
    scene_text,
    table,
    voc,
    yolo,
)
from aslant.labels.reader import Reading
from aslant.labels.vector import SHAPEFILE
from aslant.objects import Objects


@dataclass(frozen=True)
class Reader:
    suffixes: tuple[str, ...]
    recognise: Callable[[Document], bool]
    read: Callable[[Sequence[Document], Reading], Objects]
    states_sizes: bool = False  # whether its files say how large their images are


# The first that recognises a file has it.
READERS = {
    "icdar": Reader((".txt",), scene_text.recognise_icdar, scene_text.read_icdar),
    "yolo": Reader((".txt",), yolo.recognise, yolo.read),
    "dota": Reader((".txt",), dota.recognise, dota.read),
    "td500": Reader((".gt",), scene_text.recognise_td500, scene_text.read_td500),
    "voc": Reader((".xml",), voc.recognise, voc.read, states_sizes=True),
    "cvat": Reader((".xml",), cvat.recognise, cvat.read, states_sizes=True),
    "coco": Reader((".json",), coco.recognise, coco.read, states_sizes=True),
    **{
        n: Reader((".json",), coco.recognise, partial(coco.read, dialect=n), states_sizes=True)
        for n in coco.DIALECTS
    },
    "label-studio": Reader(
        (".json", ".csv"), label_studio.recognise, label_studio.read, states_sizes=True
    ),
    "labelme": Reader((".json",), labelme.recognise, labelme.read, states_sizes=True),
    "gis": Reader((".geojson", ".json", ".gpkg", ".shp"), map_labels.recognise, map_labels.read),
    "csv": Reader((".csv",), table.recognise, table.read),
}
READER_ALIASES = {"yolo-obb": "yolo", "x-anylabeling": "labelme"} | dict.fromkeys(
    ("geojson", "gpkg", "shp"), "gis"
)


@dataclass(frozen=True)
class Writer:
    write: Callable[[Objects, Destination], None]
    files: tuple[str, ...] = ()  # the suffixes of a target that is one file
    folder: bool = True  # whether any other target is a folder
    chosen_by: tuple[str, ...] = ()  # the suffixes that stand for it when no format is named
    check: Callable[[Sequence[Image]], object] | None = None  # raises if an image does not fit
    needs_sizes: bool = False
    file_an_image: bool = False
    lacks: tuple[str, ...] = ("keypoints",)  # what it cannot hold; see aslant.labels.writing
    # Whether an existing file may be replaced. People correct most of these formats by hand.
    replaces: Callable[[Path], bool] = lambda file: False
    for_ranking: bool = False  # whether it is scored by AP, and so wants doubtful objects too


def _rows(
    write: Callable[[Objects, Destination], None],
    suffixes: tuple[str, ...],
    check: Callable[[Sequence[Image]], object] | None = None,
) -> Writer:
    """A format that is one table of objects."""
    lacks = "keypoints", "backgrounds", "splits"
    return Writer(write, suffixes, False, suffixes, check, lacks=lacks, replaces=lambda file: True)


def _task(task: int) -> Writer:
    write = partial(dota_tasks.write, task=task)
    lacks = "keypoints", "difficulty", "backgrounds", "splits"
    chosen_by = (".zip",) if task == 1 else ()
    return Writer(
        write,
        (".zip",),
        chosen_by=chosen_by,
        lacks=lacks,
        replaces=lambda file: True,
        for_ranking=True,
    )


WRITERS = {
    "geojson": _rows(map_output.write_geojson, (".geojson", ".json"), map_output.require_lon_lat),
    "gpkg": _rows(
        partial(map_output.write_through_ogr, driver="GPKG"), (".gpkg",), map_output.common_crs
    ),
    "shp": _rows(
        partial(map_output.write_through_ogr, driver=SHAPEFILE), (".shp",), map_output.common_crs
    ),
    "parquet": _rows(geoparquet.write, (".parquet", ".geoparquet"), geoparquet.check),
    "csv": _rows(table.write, (".csv",)),
    "dota": Writer(
        dota.write,
        (".txt",),
        chosen_by=(".txt",),
        lacks=("keypoints", "front"),
        file_an_image=True,
        replaces=dota.holds_only_detections,
    ),
    "task1": _task(1),
    "task2": _task(2),
    "yolo": Writer(
        yolo.write, needs_sizes=True, lacks=("keypoints", "front", "difficulty", "scores")
    ),
    "coco": Writer(coco.write, (".json",), needs_sizes=True, lacks=()),
    "cvat": Writer(cvat.write, (".xml",), chosen_by=(".xml",), needs_sizes=True),
    "label-studio": Writer(label_studio.write, (".json",), needs_sizes=True),
    "x-anylabeling": Writer(labelme.write, (".json",), needs_sizes=True, file_an_image=True),
}
WRITER_ALIASES = {"yolo-obb": "yolo", "geoparquet": "parquet"}
