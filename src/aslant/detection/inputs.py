"""From files, folders and arrays to a list of named scenes."""

import os
from collections import OrderedDict
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from aslant.errors import ImageError
from aslant.files import files_under, unique_names
from aslant.imagery import (
    IMAGE_SUFFIXES,
    MosaicSource,
    ReadOptions,
    Source,
    group_adjacent,
    open_source,
)


class Input(NamedTuple):
    name: str  # unique within a job
    given: Any  # a path, a dataset, an array or a source


def list_inputs(sources: Any) -> list[Input]:
    """`sources` is one thing or a list of things; folders are searched, and repeats dropped."""
    listed: dict[object, Any] = {}
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if not isinstance(source, str | os.PathLike):
            listed[len(listed)] = source
            continue
        paths = [Path(source)]
        if paths[0].is_dir() and not (paths := files_under(paths[0], IMAGE_SUFFIXES)):
            raise ImageError(
                f"{source}: no images in this folder ({' '.join(sorted(IMAGE_SUFFIXES))})"
            )
        for path in paths:
            listed.setdefault(os.path.realpath(path), path)
    given = list(listed.values())
    paths = [x if isinstance(x, Path) else Path(str(getattr(x, "name", "array"))) for x in given]
    return [Input(*pair) for pair in zip(unique_names(paths), given, strict=True)]


def is_on_file(given: Any) -> bool:
    """Whether another process, or a later one, could open it."""
    return given.on_file if isinstance(given, _Mosaic) else isinstance(given, Path)


def from_anywhere(given: Any) -> Any:
    """`given` for a process in another folder. Names that only GDAL knows stay as they are."""
    return given.absolute() if isinstance(given, Path) and given.exists() else given


class _Mosaic(MosaicSource):
    """One that can be copied, and if its parts are files, sent to a worker."""

    def __init__(self, parts: list[Source], entries: list[Input], options: ReadOptions) -> None:
        self.on_file = all(is_on_file(entry.given) for entry in entries)
        anywhere = [Input(name, from_anywhere(given)) for name, given in entries]
        super().__init__(parts, partial(_open_part, anywhere, options))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_open": OrderedDict()}  # a copy opens files of its own


def _open_part(entries: list[Input], options: ReadOptions, part: int) -> Source:
    return open_source(entries[part].given, entries[part].name, options)


def as_mosaics(inputs: list[Input], options: ReadOptions) -> tuple[list[Input], list[ImageError]]:
    """The inputs with each run of adjacent ones made one scene, and those that would not open."""
    readable, parts, failures = [], [], []
    for entry in inputs:
        try:
            with closing(open_source(entry.given, entry.name, options)) as source:
                readable.append(entry)
                parts.append(source)
        except ImageError as error:
            failures.append(error)

    def scene_of(group: list[int]) -> Input:
        entries = [readable[index] for index in group]
        if len(group) == 1:
            return entries[0]
        mosaic = _Mosaic([parts[index] for index in group], entries, options)
        return Input(mosaic.image.name, mosaic)

    return [scene_of(group) for group in group_adjacent([part.image for part in parts])], failures
