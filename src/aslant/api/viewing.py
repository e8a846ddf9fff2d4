"""Looking at scenes and their objects in a browser."""

import math
import os
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

import numpy as np

from aslant.api.detections import Detections
from aslant.api.labelling import LabelOptions
from aslant.api.model import Model, load
from aslant.api.view_layers import (
    labels_inside,
    model_layer,
    read_labels_of,
    read_objects,
    stored_layer,
)
from aslant.detection.inputs import Input, list_inputs
from aslant.detection.settings import Settings
from aslant.errors import OptionError, warn
from aslant.files import PathLike
from aslant.imagery import ReadOptions, gdal_settings, open_source
from aslant.objects import Objects
from aslant.reports.viewer.gallery import Gallery, Layer, Slider

if TYPE_CHECKING:
    from aslant.reports.viewer.server import Viewer

_LOWEST_SCORE = 0.05  # the model runs down to this, so that the slider shows near misses too


def view(
    source: Any,
    detections: Detections | PathLike | None = None,
    *,
    labels: PathLike | None = None,
    model: Model | PathLike | None = None,
    score: float | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    scale: float | None = None,
    format: str | None = None,
    class_field: str | None = None,
    area: Any = None,
    heading: bool = False,
    port: int = 0,
    browser: bool = True,
) -> "Viewer":
    """Serves a page that shows `source`, which is what `Model.detect` takes or what it returned.

    Without `detections`, `model` runs; by default the bundled one. The options are those of
    `aslant view`. Returns at once, so a script should end with `.wait()`.
    """
    from aslant.reports.viewer.server import Viewer  # other commands need no web server

    if score is not None and not 0 <= score <= 1:
        raise OptionError(f"the score must be from 0 to 1, not {score}")
    reading = ReadOptions((), bands, nodata)
    if isinstance(source, Detections):
        detections, inputs, reading = source, source.job.inputs, source.job.settings.reading
    else:
        inputs = list_inputs(source)
    if detections is not None and (model is not None or scale is not None):
        raise OptionError("give either detections to show, or a model and its options")
    _check_images(inputs, reading)

    options = LabelOptions(format=format, class_field=class_field, area=area, heading=heading)
    if labels is None:
        truth = labels_inside(source, inputs, options)
    else:
        objects = read_labels_of(Path(labels), inputs, source, options)
        truth = stored_layer(str(labels), objects, inputs, as_labels=True)

    found: Layer | None
    if detections is None:
        model = model if isinstance(model, Model) else load(model or "aerial")
        reading = Settings(model.card, bands=bands, nodata=nodata, scale=scale).reading
        _check_images(inputs, reading)
        slider = _slider_of_model(model, score)
        found = model_layer(
            model, inputs, score=slider.lowest, bands=bands, nodata=nodata, scale=scale
        )
    else:
        if isinstance(detections, Detections):
            origin, objects = detections.job.settings.card.name, detections.objects
        else:
            origin, classes = str(detections), truth.classes if truth else ()
            objects = read_objects(Path(detections), inputs, source, classes, options)
        slider = _slider_of(objects, score)
        if not np.isnan(objects.scores).any():
            found = stored_layer(origin, objects, inputs)
        elif labels is None:
            found, truth = None, stored_layer(origin, objects, inputs, as_labels=True)
        else:
            raise OptionError(f"{origin}: has no scores, so it cannot be compared with labels")
    if found and truth and found.classes and set(found.classes).isdisjoint(truth.classes):
        warn(f"{found.origin}: has none of the labels' classes, so every label is missed")

    viewer = Viewer(Gallery(inputs, reading, found, truth, slider), port)
    if browser:
        _open_in_browser(viewer.url)
    return viewer


def _check_images(inputs: Sequence[Input], reading: ReadOptions) -> None:
    """A lone image must open. Among several, the page reports a bad one when its turn comes."""
    if not inputs:
        raise OptionError("there are no images to show")
    if len(inputs) == 1:
        with gdal_settings(), closing(open_source(inputs[0].given, inputs[0].name, reading)):
            pass


def _slider_of_model(model: Model, score: float | None) -> Slider:
    """It starts where `detect` would cut."""
    if score is not None:
        return Slider(min(score, _LOWEST_SCORE), score)
    thresholds = model.card.thresholds
    return Slider(
        min(_LOWEST_SCORE, *thresholds), dict(zip(model.classes, thresholds, strict=True))
    )


def _slider_of(objects: Objects, score: float | None) -> Slider:
    least = objects.scores.min() if len(objects) and objects.are_detections else 0
    lowest = math.floor(100 * min(least, 1 if score is None else score)) / 100
    return Slider(lowest, lowest if score is None else score)


def _open_in_browser(url: str) -> None:
    """Not where there is no screen, as Python would then start a text browser in the terminal."""
    import webbrowser

    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
        Thread(target=webbrowser.open, args=[url], daemon=True).start()  # some wait for the window
