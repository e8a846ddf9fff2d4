"""Digests that change whenever a scene's result might: one of the job, and one of each scene."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import shapely

from aslant.card import Card
from aslant.detection.model_files import ModelFile
from aslant.detection.settings import Settings
from aslant.errors import ImageError
from aslant.imagery import IMAGE_SUFFIXES
from aslant.imagery.opening import plain_pictures_allowed
from aslant.imagery.raster import open_dataset
from aslant.labels.polygons import Polygons

# Other files, such as a tile index or the description of a web service, may only point to pixels.
_PIXEL_SUFFIXES = IMAGE_SUFFIXES | {".ecw", ".h5", ".hdf", ".hdr", ".nc", ".nitf", ".sid"}
_SIDE_FILES = ".aux.xml", ".msk", ".ovr"
_IN_ARCHIVE = re.compile(r"(?:/vsi(?:zip|tar|gzip)/\{?)+(.*)")


class Stamp(NamedTuple):
    scene: bytes  # which scene it is
    state: bytes  # what its files were like before it was read


def job_digest(model: ModelFile, settings: Settings, mosaic: bool) -> bytes:
    chosen = {field.name: getattr(settings, field.name) for field in fields(settings)}
    # One choice has several spellings, as from the command line and from Python.
    chosen |= {name: float(value) for name, value in chosen.items() if isinstance(value, int)}
    chosen["classes"] = sorted(settings.classes or ())
    processor = model.device.partition(":")[0]
    return _digest([version("aslant"), model.digest, processor, chosen, mosaic])


def stamp_of(files: Sequence[Path]) -> Stamp | None:
    """From a source's files. None if its pixels could change without that showing on this disk."""
    if not any(file.suffix.lower() in _PIXEL_SUFFIXES for file in files):
        return None
    states: dict[str, object] = {}
    try:
        _add_states(files, states)
    except (OSError, ImageError):
        return None
    return Stamp(_digest(str(files[0].absolute())), _digest(states))


def _add_states(files: Iterable[Path], states: dict[str, object]) -> None:
    for file in files:
        if (name := str(file.absolute())) in states:
            continue
        states[name] = None
        if inside := _IN_ARCHIVE.match(str(file)):
            states[name] = _state(_archive_of(Path(inside[1].replace("}", "", 1))))
        elif "/vsi" in name or file.is_file():
            states[name] = _state(file)  # raises for what only GDAL can reach, such as /vsis3/
        if states[name] is None or file.suffix.lower() == ".vrt":  # or NETCDF:a.nc:band, say
            with plain_pictures_allowed(), open_dataset(file) as dataset:
                members = [Path(member) for member in dataset.files if Path(member) != file]
            if states[name] is None and not members:
                raise FileNotFoundError(name)
            # GDAL lists a VRT's sources, but not what those consist of.
            sides = (Path(f"{member}{ending}") for member in members for ending in _SIDE_FILES)
            _add_states([*members, *filter(Path.is_file, sides)], states)


def _archive_of(member: Path) -> Path:
    return next(filter(Path.is_file, (member, *member.parents)), member)


def _state(file: Path) -> tuple[int, int, int]:
    """Tools can put the time of modification back, but not that of the last change of any kind."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).digest()


def _plain(value: Any) -> object:
    if isinstance(value, Card):
        return value.to_json()
    if isinstance(value, Polygons):
        return value.crs, shapely.to_wkb(value.shapes, hex=True).tolist()
    return value.tolist() if hasattr(value, "tolist") else list(value)
