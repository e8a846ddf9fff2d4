"""Reading any export as it is: which format, which files, which images."""

import gc
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from aslant.errors import LabelError
from aslant.files import unique_names
from aslant.imagery import Image, gdal_settings
from aslant.labels.catalogue import READER_ALIASES, READERS
from aslant.labels.coverage import round_labelled_patches, within_polygons
from aslant.labels.dataset import Dataset
from aslant.labels.documents import Document
from aslant.labels.formats import dota_tasks
from aslant.labels.layout import Layout, survey
from aslant.labels.limits import LONGEST_NAME
from aslant.labels.manifest import Manifest, area_key
from aslant.labels.pairing import ImageFinder, split_named
from aslant.labels.polygons import Polygons
from aslant.labels.problems import Problem, place, warn_of
from aslant.labels.reader import Reading
from aslant.labels.vector import split_layer_name
from aslant.objects import Objects

EVERYWHERE = "all"
_LINE_FORMATS = (".txt", ".gt")
# JSON can spell these. The rest of the range stands for the bytes of file names that are not UTF-8.
_HALF_A_CHARACTER = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def read_dataset(
    path: Path,
    format: str | None = None,
    images: Path | None = None,
    class_field: str | None = None,
    area: Any = None,
    heading: bool = False,
    prefer: Sequence[str] = (),
) -> Dataset:
    """Reads labels. Where files are in a folder for one of the `prefer` splits, only those."""
    layout = survey(split_layer_name(path)[0], images)
    polygons = None if area is None or str(area) == EVERYWHERE else Polygons.of(area)
    taken = {file.resolve() for file in polygons.files} if polygons else set()
    files = [file for file in layout.label_files if not taken or file.resolve() not in taken]
    splits = [] if layout.listed or not prefer else list(map(layout.split_of, files))
    for split in prefer:
        if split in splits:
            files = [file for file, its in zip(files, splits, strict=True) if its == split]
            layout.image_files = [
                f for f in layout.image_files if layout.split_of(f) in (split, "")
            ]
            break
    reading = Reading(
        layout, ImageFinder(layout.image_files), class_field, problems=layout.problems
    )
    with _in_bulk(path):
        format, objects, read = _read(path, files if path.exists() else [path], format, reading)
        objects = _with_unique_names(objects)
        if not objects.images:
            raise LabelError(
                f"{path}: holds no labelled images"
                + "".join(f"; {p}" for p in reading.problems[:1])
            )
        manifest = None
        if file := layout.manifest_file():
            manifest = Manifest.read(file)
            objects = _as_recorded(objects, manifest, os.path.relpath(layout.root, file.parent))
            if not manifest.fits(objects.images):
                reading.report("left out", file, 0, "left out: it names none of these images")
                manifest = None
        if heading:
            objects = objects.with_first_edge_as_front()
        problems = (*reading.problems, *_unpaired(objects.images, layout, reading.problems))
        inputs = (*read, *layout.image_files, *layout.side_files)
        dataset = Dataset(path, format, objects, problems, inputs, manifest)
        if polygons:
            return within_polygons(dataset, polygons)
        return round_labelled_patches(dataset) if format == "gis" and area is None else dataset


def read_predictions(
    path: Path, task: int = 1, images: Sequence[Image] = (), classes: Sequence[str] = ()
) -> Objects:
    """Task 1 or Task 2 files, or any label format with scores, on the given images and classes."""
    with _in_bulk(path):
        if path.exists() and (results := dota_tasks.read(path, task)) is not None:
            return results
        layout = survey(path, None)
        known = [image.path for image in images if image.path]
        unnamed, layout.classes = not layout.classes, layout.classes or list(classes) or None
        reading = Reading(layout, ImageFinder(known or layout.image_files), predictions=True)
        format, found, _ = _read(path, layout.label_files, None, reading)
    if format == "yolo" and unnamed and len(classes) > 1:
        message = f"its classes are taken to be {', '.join(classes)}; or list them in classes.txt"
        reading.report("assumed", path, 0, message)
    warn_of(reading.problems)
    if (unscored := np.isnan(found.scores)).any():
        where = place(*found.problem_place(int(unscored.argmax())))
        raise LabelError(f"{where}: a prediction needs a score")
    return found.with_first_edge_as_front() if format == "dota" else found


@contextmanager
def _in_bulk(path: Path) -> Iterator[None]:
    """Parsed records hold no cycles, and searching them for some would take half the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        with gdal_settings():
            yield
    except MemoryError as error:
        raise LabelError(f"{path}: is too large for the memory that is free") from error
    finally:
        if collecting:
            gc.enable()


def _read(
    path: Path, files: list[Path], asked: str | None, reading: Reading
) -> tuple[str, Objects, list[Path]]:
    """The format, the objects, and the files that held them."""
    format, documents = _recognise(path, files, asked, reading)
    objects = READERS[format].read(documents, reading)
    for name in (*objects.classes, *(image.name for image in objects.images)):
        if len(name) > LONGEST_NAME:
            raise LabelError(
                f"{path}: the name {name[:40]!r}... is over {LONGEST_NAME:,} characters"
            )
        if _HALF_A_CHARACTER.search(name):
            raise LabelError(f"{path}: the name {name!a} is not valid Unicode")
    return format, _with_tidy_classes(objects, reading), [d.path for d in documents]


def _recognise(
    path: Path, files: list[Path], asked: str | None, reading: Reading
) -> tuple[str, list[Document]]:
    """The one format among the files, or the one asked for, and its documents."""
    asked = READER_ALIASES.get(asked, asked) if asked else None
    if asked is not None and asked not in READERS:
        raise LabelError(f"{path}: unknown format {asked!r}; choose from {', '.join(READERS)}")
    if not path.exists():  # FILE:LAYER
        return "gis", [Document(path)]
    documents = [Document(file) for file in files]
    if asked and path.is_file() and path.suffix.lower() not in (".yaml", ".yml"):
        return asked, documents
    documents = [d for d in documents if not asked or d.suffix in READERS[asked].suffixes]
    found: dict[str, list[Document]] = {}
    unknown: list[Document] = []
    for batch in _batches(documents):
        names = [asked] if asked else list(READERS)
        matches = (
            n
            for d in batch
            for n in names
            if d.suffix in READERS[n].suffixes and READERS[n].recognise(d)
        )
        name = asked if asked and batch[0].suffix in _LINE_FORMATS else next(matches, None)
        (found.setdefault(name, []) if name else unknown).extend(batch)
    if len(found) > 1:
        kinds = " and ".join(f"{name} ({group[0].path})" for name, group in found.items())
        raise LabelError(
            f"{path}: holds labels as {kinds}; name one file or folder, or give --format"
        )
    # Empty files are backgrounds, and a lone odd file deserves the error for its bad line.
    text = [
        d for d in unknown if d.suffix in _LINE_FORMATS and (not found or not d.content.strip())
    ]
    if not found and not text:
        raise LabelError(
            f"{path}: holds no labels in {f'the format {asked}' if asked else 'a known format'}"
        )
    name, group = next(
        iter(found.items()), ("td500" if text and text[0].suffix == ".gt" else "dota", [])
    )
    group += [document for document in text if document.suffix in READERS[name].suffixes]
    used, suffixes = set(group), {document.suffix for document in group}
    for document in unknown:
        if document not in used and document.suffix in suffixes:
            reading.report("left out", document.path, 0, f"left out: it is not {name} labels")
    return name, group


def _batches(documents: list[Document]) -> Iterator[list[Document]]:
    """Text files of one folder share a format, since an empty or faulty one shows none."""
    yield from ([document] for document in documents if document.suffix not in _LINE_FORMATS)
    text = (document for document in documents if document.suffix in _LINE_FORMATS)
    for _, batch in groupby(text, lambda d: (str(d.path)[: -len(d.path.name)], d.suffix)):
        yield list(batch)


def _as_recorded(objects: Objects, manifest: Manifest, subfolder: str) -> Objects:
    """With each image's labelled area, and the split that the folder of a part stands for."""
    images = [replace(i, split=i.split or split_named(subfolder)) for i in objects.images]
    placed = (replace(image, area=manifest.areas.get(area_key(image))) for image in images)
    return replace(objects, images=tuple(placed))


def _with_tidy_classes(objects: Objects, reading: Reading) -> Objects:
    """Names that look the same, but for stray spaces or how an accent is stored, are one class."""
    tidy = [unicodedata.normalize("NFC", " ".join(name.split())) for name in objects.classes]
    numbers: dict[str, int] = {}
    firsts = np.full(len(tidy), len(objects))
    np.minimum.at(firsts, objects.labels, np.arange(len(objects)))
    for name, first in zip(tidy, firsts.tolist(), strict=True):
        if name in numbers and first < len(objects):
            message = f"two spellings of the class {name!r} differ only by spaces, and were joined"
            reading.report("similar class names", *objects.problem_place(first), message)
        numbers.setdefault(name, len(numbers))
    renumbering = np.array([numbers[name] for name in tidy], np.intp)
    return replace(objects, labels=renumbering[objects.labels], classes=tuple(numbers))


def _with_unique_names(objects: Objects) -> Objects:
    """Within a split, since that is what shares a folder or a results file."""
    objects = objects.with_equal_images_joined()
    images = list(objects.images)
    for split in {image.split for image in images}:
        mine = [index for index, image in enumerate(images) if image.split == split]
        if len({images[index].name.casefold() for index in mine}) < len(mine):
            paths = [
                images[i].path or (images[i].label_file or Path()).parent / f"{images[i].name}.x"
                for i in mine
            ]
            for index, name in zip(mine, unique_names(paths), strict=True):
                images[index] = replace(images[index], name=name)
    return replace(objects, images=tuple(images))


def _unpaired(
    images: Sequence[Image], layout: Layout, known: Sequence[Problem]
) -> Iterator[Problem]:
    if not layout.image_files:  # labels alone are enough for some jobs, and the others will say so
        return
    for image in images:
        if image.path is None and image.label_file:
            yield Problem(
                "unpaired", image.label_file, 0, f"its image {image.name!r} was not found"
            )
    accounted = {str(image.path) for image in images} | {str(problem.file) for problem in known}
    for file in layout.image_files if layout.whole else ():
        if str(file) not in accounted:
            yield Problem("unpaired", file, 0, "left out: it has no labels")
