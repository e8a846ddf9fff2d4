"""What the viewer lays over its images: a model's detections, a file's, and labels."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aslant.api.labelling import LabelOptions, open_dataset
from aslant.api.model import Model
from aslant.detection.inputs import Input
from aslant.detection.pipeline import Progress
from aslant.errors import LabelError, warn
from aslant.imagery import Image
from aslant.labels.dataset import Dataset
from aslant.labels.layout import survey
from aslant.labels.pairing import stem_of
from aslant.labels.problems import warn_of
from aslant.labels.reading import read_predictions
from aslant.objects import Objects, group_rows
from aslant.reports.viewer.gallery import Layer


def model_layer(model: Model, inputs: Sequence[Input], **options: Any) -> Layer:
    """Runs the model on an image when its turn comes, so that a large folder opens at once."""

    def detect(index: int, progress: Progress) -> Objects:
        return model.detect(inputs[index].given, progress=progress, **options).objects

    if all(isinstance(entry.given, Path) for entry in inputs):
        return Layer(model.card.name, model.classes, detect)
    # An open dataset cannot be searched while the page reads from it.
    found = model.detect([entry.given for entry in inputs], **options)
    return stored_layer(model.card.name, found.objects, inputs)


def stored_layer(
    origin: str, objects: Objects, inputs: Sequence[Input], as_labels: bool = False
) -> Layer:
    """An image that detections leave out has none, while one that labels leave out is unknown."""
    numbers, nothing = _pair(objects.images, inputs), None
    if not as_labels:
        nothing = Objects.of([], [], objects.classes, [])
    if objects.images and not numbers:
        raise LabelError(
            f"{origin}: is for other images; it has {objects.images[0].name!r}, "
            f"and the input has {inputs[0].name!r}"
        )
    rows = group_rows(objects.image_ids, len(objects.images))

    def of_image(index: int, _: Progress) -> Objects | None:
        if (number := numbers.get(index)) is None:
            return nothing
        mine = objects[rows[number]]
        return replace(mine, image_ids=mine.image_ids * 0, images=(objects.images[number],))

    return Layer(origin, objects.classes, of_image)


def read_objects(
    path: Path, inputs: Sequence[Input], source: Any, classes: Sequence[str], options: LabelOptions
) -> Objects:
    """Any tool's detections, or labels if the file turns out to have no scores."""
    images = [Image(name, given if isinstance(given, Path) else None) for name, given in inputs]
    try:
        return read_predictions(path, images=images, classes=classes)
    except LabelError:
        with suppress(LabelError):
            labels = read_labels_of(path, inputs, source, options)
            if np.isnan(labels.scores).all():
                return labels
        raise


def read_labels_of(
    path: Path, inputs: Sequence[Input], source: Any, options: LabelOptions
) -> Objects:
    """On the images that they lie with if those are on show, which tells namesakes apart."""
    if isinstance(source, str | os.PathLike):
        with suppress(LabelError):
            dataset = open_dataset(path, options)
            if _same_files(dataset.objects.images, inputs):
                return _as_labels(dataset)
        options = {**options, "images": source}
    return _as_labels(open_dataset(path, options))


def labels_inside(source: Any, inputs: Sequence[Input], options: LabelOptions) -> Layer | None:
    """Nobody named these, so a folder of images with other files in it is no error."""
    if not (isinstance(source, str | os.PathLike) and (folder := Path(source)).is_dir()):
        return None
    try:
        if survey(folder, None).label_files:
            dataset = open_dataset(folder, options)
            if np.isnan(dataset.objects.scores).all():
                return stored_layer(str(source), _as_labels(dataset), inputs, as_labels=True)
    except LabelError as error:
        warn(f"no labels are shown: {error}")
    return None


def _as_labels(dataset: Dataset) -> Objects:
    """As `evaluate` takes them."""
    dataset = dataset.with_sizes_checked()
    warn_of([problem for problem in dataset.problems if problem.kind != "unpaired"])
    labels = replace(dataset.objects, scores=dataset.objects.scores * np.nan)
    return labels.with_first_edge_as_front() if dataset.format == "dota" else labels


def _same_files(images: Sequence[Image], inputs: Sequence[Input]) -> dict[int, int]:
    """From an input's index to that of the image which is the same file."""
    files = {os.path.realpath(image.path): n for n, image in enumerate(images) if image.path}
    paths = {n: os.path.realpath(x) for n, (_, x) in enumerate(inputs) if isinstance(x, Path)}
    return {index: files[path] for index, path in paths.items() if path in files}


def _pair(images: Sequence[Image], inputs: Sequence[Input]) -> dict[int, int]:
    """The same, or by name. Where files do match, another file's name is a coincidence."""
    pairs = _same_files(images, inputs)
    free = [(n, image.name) for n, image in enumerate(images) if not (pairs and image.path)]
    names = {stem_of(name): n for n, name in free} | {name: n for n, name in free}
    return {n: names[name] for n, (name, _) in enumerate(inputs) if name in names} | pairs
