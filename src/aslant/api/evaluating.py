"""Scoring a model, or any tool's predictions."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aslant.api.model import Model, load
from aslant.detection.settings import RANKING_SCORE
from aslant.errors import LabelError, OptionError, warn
from aslant.evaluation import Protocol, Scores, score
from aslant.files import PathLike
from aslant.geometry import upright_bounds
from aslant.labels.reading import read_labels, read_predictions
from aslant.objects import Objects


def evaluate(
    data: PathLike,
    model: Model | PathLike | None = None,
    *,
    predictions: PathLike | None = None,
    split: str | None = None,
    task: int = 1,
    eleven_points: bool = False,
    **detect_options: Any,
) -> Scores:
    """Scores either `model` or the files at `predictions` against the labels in `data`.

    Further keywords, such as `bands` or `window`, go to `Model.detect`.
    """
    if (model is None) == (predictions is None):
        raise OptionError("give either a model or predictions to evaluate")
    protocol = Protocol(task, eleven_points)
    truth = read_labels(Path(data), split)
    if predictions is not None:
        return score(read_predictions(Path(predictions), task), truth, protocol, str(predictions))
    assert model is not None
    model = model if isinstance(model, Model) else load(model)
    options = {"score": RANKING_SCORE, **detect_options}
    scores = score(_detect(model, truth, data, options), truth, protocol, model.card.name)
    return replace(
        scores, protocol=f"{scores.protocol}; detections scoring {options['score']} or more"
    )


def _detect(model: Model, truth: Objects, data: PathLike, options: dict[str, Any]) -> Objects:
    for image in truth.images:
        if image.path is None:
            raise LabelError(f"{data}: has labels for {image.name!r} but no image of that name")
    found = model.detect([image.path for image in truth.images], **options)
    if found.failures:  # a score on the rest would pass for a score on all
        raise found.failures[0]
    _check_extent(truth, np.array([(image.width, image.height) for image in found.images]))
    return replace(found.objects, images=truth.images)


def _check_extent(truth: Objects, sizes: np.ndarray) -> None:
    """Reports labels that lie off their image."""
    bounds, size = upright_bounds(truth.corners), sizes[truth.image_ids]
    outside = ((bounds[:, :2] > size) | (bounds[:, 2:] < 0)).any(1) & ~truth.difficult
    if outside.any():
        image = truth.images[truth.image_ids[outside.argmax()]]
        turned = (bounds[outside, :2] < size[outside, ::-1]).all()
        hint = "; they would fit it turned on its side, so check its EXIF orientation" * bool(
            turned
        )
        warn(f"{image}: has labels outside the image ({outside.sum():,} in all images){hint}")
