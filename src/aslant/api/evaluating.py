"""Scoring a model, or any tool's predictions."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import shapely

from aslant.api.labelling import LabelOptions, open_dataset
from aslant.api.model import Model, load
from aslant.detection.settings import RANKING_SCORE
from aslant.detection.untiling import back_into_scenes
from aslant.errors import LabelError, OptionError
from aslant.evaluation import Protocol, Scores, Trial
from aslant.files import PathLike
from aslant.imagery import Image
from aslant.imagery.headers import describe
from aslant.labels.checks import warn_before_use
from aslant.labels.dataset import Dataset
from aslant.labels.layout import MANIFEST
from aslant.labels.manifest import Manifest
from aslant.labels.pairing import require_found, split_named
from aslant.labels.reading import read_predictions
from aslant.labels.splitting import with_val_split
from aslant.objects import Objects

_DEFAULT_SPLITS = ("val", "test", "train")


def evaluate(
    data: PathLike,
    model: Model | PathLike | None = None,
    *,
    predictions: PathLike | None = None,
    split: str | None = None,
    task: int = 1,
    eleven_points: bool = False,
    tiles: PathLike | None = None,
    **options: Any,
) -> Scores:
    """Scores either `model` or the files at `predictions` against the labels in `data`.

    Further keywords are those of `read_labels`, or go to `Model.detect`.
    """
    if (model is None) == (predictions is None):
        raise OptionError("give either a model or predictions to evaluate")
    protocol = Protocol(task, eleven_points)
    reading = {name: options.pop(name) for name in LabelOptions.__annotations__ if name in options}
    dataset = chosen_split(data, cast(LabelOptions, reading), split)
    stated = dataset.format not in ("dota", "yolo")  # sizes in the label files, to be checked
    dataset = dataset.measured() if model is not None or stated else dataset
    warn_before_use(dataset)
    if model is not None:
        model = model if isinstance(model, Model) else load(model)
        return try_model(model, dataset, tiles, **options).scores(protocol)
    origin, truth = str(predictions), dataset.objects
    images = open_dataset(tiles, {}).objects.images if tiles else truth.images
    found = read_predictions(Path(origin), task, images, truth.classes)
    return _trial(origin, found, dataset, tiles).scores(protocol)


def try_model(
    model: Model, dataset: Dataset, tiles: PathLike | None = None, **options: Any
) -> Trial:
    """Runs a model over the labelled images. The options go to `Model.detect`."""
    options = {"score": RANKING_SCORE, **options}
    found = _detect(model, dataset.objects, options)
    note = f"detections scoring {options['score']} or more"
    return _trial(model.card.name, found, dataset, tiles, note)


def _trial(
    name: str, found: Objects, dataset: Dataset, tiles: PathLike | None, *remarks: str
) -> Trial:
    truth = dataset.objects
    notes = [*(f"split {split}" for split in dataset.splits if split), *remarks]
    manifest = Manifest.read(Path(tiles) / MANIFEST) if tiles else dataset.manifest
    if manifest and manifest.scenes is not None:
        found = back_into_scenes(found, manifest)
        notes.append("tiles merged back into their scenes")
        if not tiles:
            names = {image.name for image in truth.images}
            used = {cut.scene for cut in manifest.cuts if not names.isdisjoint(cut.tiles)}
            splits = (*dataset.splits, "")
            scenes = enumerate(manifest.scenes.images)
            truth = manifest.scenes.of_images([n in used and i.split in splits for n, i in scenes])
    if any(image.area is not None for image in truth.images):
        notes.append("inside the labelled area only")
    if dataset.format == "dota":  # it defines the first corner, where others leave it to chance
        truth = truth.with_first_edge_as_front()
    return Trial(name, found, truth, tuple(notes))


def chosen_split(data: PathLike, options: LabelOptions, split: str | None) -> Dataset:
    wanted = [split_named(split) or split] if split else _DEFAULT_SPLITS
    dataset = open_dataset(data, options, wanted)
    if dataset.splits == [""]:
        if not split or split_named(Path(data).absolute().name) == wanted[0]:
            return dataset
        dataset = with_val_split(dataset.measured(georeference=True))
    return dataset.only(next((name for name in wanted if name in dataset.splits), wanted[0]))


def _detect(model: Model, truth: Objects, options: dict[str, Any]) -> Objects:
    require_found(truth.images)
    whole = [image for image in truth.images if image.area is None]
    runs = [(whole, None)] * bool(whole)
    runs += [([image], _on_map(image)) for image in truth.images if image.area is not None]
    parts = []
    for images, area in runs:
        found = model.detect([image.path for image in images], area=area, **options)
        if found.failures:  # a score on the rest would pass for a score on all
            raise found.failures[0]
        if len(found.images) < len(images):
            raise LabelError(f"{images[0].label_file}: two of its images are links to one file")
        parts.append(replace(found.objects, images=tuple(images)))
    return Objects.join(parts)


def _on_map(image: Image) -> Any:
    """An image's labelled area as `detect` takes it, so that the rest of a mosaic is not read."""
    assert image.path
    place = describe(image.path).georeference
    area = shapely.multipolygons(shapely.get_parts(image.area.buffer(1)))
    return shapely.transform(area, place.to_map) if place else area
