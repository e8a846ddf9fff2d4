"""Scoring a model, or any tool's predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast, overload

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


Models = list[Model | PathLike] | tuple[Model | PathLike, ...]
Paths = list[PathLike] | tuple[PathLike, ...]


class Evaluation(NamedTuple):
    scores: dict[str, Scores]  # by the name of each model, and then of each set of predictions
    advice: list[str]  # with a report: the weak angles and how to mend them, line by line


@overload
def evaluate(
    data: PathLike,
    model: Model | PathLike | None = None,
    *,
    predictions: None = None,
    **options: Any,
) -> Scores: ...
@overload
def evaluate(data: PathLike, *, predictions: PathLike, **options: Any) -> Scores: ...
@overload
def evaluate(
    data: PathLike,
    model: Model | PathLike | Models | None = None,
    *,
    predictions: PathLike | Paths | None = None,
    **options: Any,
) -> dict[str, Scores]: ...
def evaluate(
    data: PathLike,
    model: Model | PathLike | Models | None = None,
    *,
    predictions: PathLike | Paths | None = None,
    **options: Any,
) -> Scores | dict[str, Scores]:
    """Scores `model`, or the files at `predictions`, against the labels in `data`.

    With a list for either, or with both, it returns the scores of each by name. `report` is an
    HTML file to write. `split`, `task`, `eleven_points` and `tiles` are the command's options.
    Further keywords are those of `read_labels`, or go to `Model.detect`.
    """
    scores = evaluate_all(data, _listed(model), _listed(predictions), **options).scores
    several = len(scores) > 1 or any(isinstance(g, list | tuple) for g in (model, predictions))
    return scores if several else next(iter(scores.values()))


def _listed(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


def evaluate_all(
    data: PathLike,
    models: Sequence[Model | PathLike],
    predictions: Sequence[PathLike],
    *,
    split: str | None = None,
    task: int = 1,
    eleven_points: bool = False,
    tiles: PathLike | None = None,
    report: PathLike | None = None,
    **options: Any,
) -> Evaluation:
    """What `evaluate` does, with what the command prints besides."""
    if not models and not predictions:
        raise OptionError("give either a model or predictions to evaluate")
    protocol = Protocol(task, eleven_points)
    reading = {name: options.pop(name) for name in LabelOptions.__annotations__ if name in options}
    dataset = chosen_split(data, cast(LabelOptions, reading), split)
    dataset = dataset.measured() if models else dataset.with_sizes_checked()
    warn_before_use(dataset)
    loaded = [model if isinstance(model, Model) else load(model) for model in models]
    paths = [*(model.path for model in loaded), *map(Path, predictions)]
    if report:
        from aslant.api import reporting  # only now, so that other jobs start without it

        reporting.check_report(Path(report), [*dataset.files, *paths])
    # Files first, so that a fault in one shows before any model has run.
    read = [_try_predictions(path, dataset, tiles, protocol) for path in predictions]
    run = [try_model(model, dataset, tiles, **options) for model in loaded]
    trials = _told_apart(run + read, paths)
    if not report:
        return Evaluation({trial.name: trial.scores(protocol) for trial in trials}, [])
    reviews = reporting.report_on(Path(report), trials, loaded, protocol, data, reading, options)
    advice = [line for review in reviews for line in review.advice]
    return Evaluation({review.name: review.scores for review in reviews}, advice)


def _try_predictions(
    path: PathLike, dataset: Dataset, tiles: PathLike | None, protocol: Protocol
) -> Trial:
    truth = dataset.objects
    images = open_dataset(tiles, {}).objects.images if tiles else truth.images
    found = read_predictions(Path(path), protocol.task, images, truth.classes)
    trial = _trial(str(path), found, dataset, tiles)
    trial.matches(protocol.upright)  # raises if they are not for these labels
    return trial


def _told_apart(trials: list[Trial], paths: list[Path]) -> list[Trial]:
    """Those that share a name go by their paths, and then by number too."""
    for longer in (map(str, paths), (f"{path} ({n})" for n, path in enumerate(paths, 1))):
        uses = Counter(trial.name for trial in trials)
        trials = [
            replace(trial, name=name) if uses[trial.name] > 1 else trial
            for trial, name in zip(trials, longer, strict=True)
        ]
    return trials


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
