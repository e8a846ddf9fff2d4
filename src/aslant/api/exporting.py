"""Exporting a model as one ONNX file, made smaller and faster on request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aslant.api.deploying import Measured, checked_graph, score_graph, time_graph
from aslant.api.training import train
from aslant.api.training_data import TrainingData, in_words
from aslant.arrays import Bytes
from aslant.card import Card
from aslant.detection.grid import ALIGNMENT
from aslant.detection.model_files import weights_file
from aslant.errors import ModelError, OptionError, OutputError
from aslant.export import slimming
from aslant.export.calibration import SAMPLES, calibration_crops
from aslant.export.graph import save_graph
from aslant.export.quantisation import quantise
from aslant.export.scratch import scratch_folder
from aslant.files import PathLike, check_targets
from aslant.models.detector import Detector
from aslant.models.storage import load_detector, save_detector
from aslant.training.loading import Layout
from aslant.training.loop import Status
from aslant.training.recipe import Recipe
from aslant.training.run import Run

_WINDOWS = 8 * ALIGNMENT, 8192
_TUNING_MINUTES = 3.0
_RATE_TO_HEAL, _RATE_TO_SETTLE = 1e-3, 1e-4  # after losing channels; for rounding alone


@dataclass(frozen=True)
class Exported:
    path: Path
    gap: float  # pixels between the boxes of the float graph and of torch
    before: Measured | None  # with data: the original in float32
    after: Measured | None  # and what was written


def export_model(
    model: PathLike,
    out: PathLike,
    *,
    size: int | tuple[int, int] | None = None,
    int8: bool = False,
    qat: bool = False,
    prune: float = 0.0,
    depthwise: bool = False,
    data: PathLike | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    max_loss: float = 1.0,
    force: bool = False,
    device: str = "auto",
    log: Callable[[str], None] = lambda _: None,
    watch: Callable[[Status], None] | None = None,
    **reading: Any,
) -> Exported:
    """Writes `model` to the .onnx file `out`, with the options of `aslant export`.

    `size` is (width, height). Further keywords say how `data` is read, as for `train`.
    """
    source, target, tunes = weights_file(model), Path(out), bool(qat or prune or depthwise)
    window = _window(size)
    if target.suffix.lower() != ".onnx":
        raise OutputError(f"{target}: an export is an .onnx file")
    if not 0 <= prune <= 0.9:
        raise OptionError(f"--prune takes the share of channels to remove, to 0.9; not {prune}")
    if (int8 or tunes) and data is None:
        raise OptionError("--int8, --qat, --prune and --depthwise need --data to check accuracy on")
    if not tunes and (minutes or epochs):
        raise OptionError("--minutes and --epochs are for --qat, --prune and --depthwise")
    check_targets([target], [source])
    detector = load_detector(source)
    loaded = None if data is None else TrainingData.read(data, reading)
    graph, gap = checked_graph(detector, window)
    if loaded is None:
        save_graph(graph, target)
        return Exported(target, gap, None, None)

    before = after = Measured(score_graph(graph, loaded), time_graph(graph))
    log(f"checked on {loaded.checked_on}, for a window of {window[0] if window else 1024} px")
    log(_line("before", before))
    if tunes:
        detector = slimming.with_depthwise_angles(detector) if depthwise else detector
        if prune:
            slimming.prune(detector, prune)
        rate = _RATE_TO_HEAL if prune or depthwise else _RATE_TO_SETTLE
        detector = _fine_tuned(
            detector,
            recipe=_recipe_of_run(source, detector.card),
            data=data,
            minutes=minutes or (None if epochs else _TUNING_MINUTES),
            epochs=epochs,
            settings={"same_model": True, "quantised": qat, "optimiser": "muon", "fall": "linear"}
            | {"rate": rate, "decay": 0, "angle_warmup": 0, "small_first": 0},
            device=device,
            watch=watch,
            **reading,
        )
        graph, gap = checked_graph(detector, window)
    if int8 or qat:
        graph = quantise(graph, _samples(loaded, detector.card, window))
    if int8 or tunes:
        after = Measured(score_graph(graph, loaded), time_graph(graph))
        log(_line("after", after))
    if (lost := 100 * (before.scores.ap - after.scores.ap)) > max_loss and not force:
        raise ModelError(
            f"{target}: not written, since it lost {lost:.1f} points of AP50:95 and "
            f"--max-loss is {max_loss:g}; --force writes it all the same"
        )
    save_graph(graph, target)
    return Exported(target, gap, before, after)


def _window(size: int | tuple[int, int] | None) -> tuple[int, ...]:
    window = () if size is None else (size, size) if isinstance(size, int) else tuple(size)
    if any(side % ALIGNMENT or not _WINDOWS[0] <= side <= _WINDOWS[1] for side in window):
        raise OptionError(
            f"a static size is a multiple of {ALIGNMENT} from {_WINDOWS[0]} to {_WINDOWS[1]}, "
            f"not {size}"
        )
    return window


def _line(when: str, measured: Measured) -> str:
    return f"{when:6}  {in_words(measured.scores)}  {measured.milliseconds:.1f} ms"


def _recipe_of_run(weights: Path, card: Card) -> Recipe | None:
    """The losses and augmentation that a model was trained with, if it still lies in its run."""
    run = Run(weights.parent)
    if weights != run.weights or not run.begun:
        return None
    recipe = run.read_setup().recipe
    fresh = {"head_only": False, "backbone_weights": "", "epochs": 0, "focus": (), "batch": 0}
    return replace(recipe.changed(**fresh), design=card.design)


def _fine_tuned(detector: Detector, **options: Any) -> Detector:
    with scratch_folder() as folder:
        save_detector(detector, start := folder / "start.safetensors")
        trained = train(out=folder / "run", start=start, export=False, **options)
        tuned = load_detector(weights_file(trained))
    tuned.card = replace(tuned.card, name=detector.card.name)
    return tuned


def _samples(data: TrainingData, card: Card, window: tuple[int, ...]) -> list[Bytes]:
    objects = data.train.objects
    labelled = np.unique(objects.image_ids[~objects.difficult])
    chosen = np.random.default_rng(0).permutation(labelled)[: 4 * SAMPLES]
    objects = objects.of_images(np.isin(range(len(objects.images)), chosen))
    card = replace(card, classes=objects.classes, thresholds=(0,) * len(objects.classes))
    tiles, _ = Layout.of(objects, card).decode(card, data.pixel_options(card), 2e9, None)
    return calibration_crops(tiles, window)
