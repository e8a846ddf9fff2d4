"""The end of a run: thresholds, headings, and the model's files."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from aslant.api.evaluating import try_model
from aslant.api.model import Model
from aslant.api.training_data import TrainingData
from aslant.card import Card
from aslant.detection.torch_runtime import TorchRuntime
from aslant.errors import ModelError, warn
from aslant.evaluation import Protocol, Scores, Trial
from aslant.evaluation.shift import label_shift
from aslant.evaluation.thresholds import best_thresholds
from aslant.models.detector import Detector
from aslant.training.run import Run, Setup
from aslant.training.tiles import Labels, Tiles

_HEADING_LEARNT = 0.7  # the share within 45 degrees; knowing only the axis gives a half
_INT8_LOSS = 0.005, 0.02  # of AP50:95: allowed on many labels, and at most on few
_CHANCE = 0.15  # over the root of its labels: how far a class's AP moves when boxes barely do
_EXPORT_SECONDS = 20, 2.0  # roughly; the second is for each million weights


def protocol_for(card: Card) -> Protocol:
    return Protocol(task=2 if card.design.upright else 1)


def export_seconds(detector: Detector) -> float:
    weights = sum(weight.numel() for weight in detector.parameters())
    return _EXPORT_SECONDS[0] + _EXPORT_SECONDS[1] * weights / 1e6


def try_detector(detector: Detector, data: TrainingData, run: Run) -> Trial:
    device = str(next(detector.parameters()).device)
    model = Model(TorchRuntime(run.weights, device, detector))
    return try_model(model, data.checked, **data.detecting)


def classes_with_fronts(labels: Labels, setup: Setup) -> tuple[str, ...]:
    marked = np.unique(labels.classes[np.isfinite(labels.headings) & ~labels.ignored])
    names = [setup.card.classes[number] for number in marked] * setup.card.design.heading
    return tuple(name for name in names if name not in setup.recipe.feed.round)


def shift_onto_labels(detector: Detector, trial: Trial) -> Trial:
    """Stores the labels' shift in the card, and returns the trial as it would now come out."""
    card, found = detector.card, trial.found
    shift = label_shift(trial, card.design.upright)
    detector.card = replace(card, shift=tuple((card.shift + shift * card.scale).round(2).tolist()))
    moved = replace(found, corners=found.corners + shift, keypoints=found.keypoints + shift)
    return replace(trial, found=moved)


def complete_card(detector: Detector, trial: Trial, scores: Scores, kept: Collection[str]) -> None:
    """Stores the best thresholds, and the headings that are right. `kept` are right unchecked."""
    card = detector.card
    chosen = dict(zip(card.classes, card.thresholds, strict=True))
    chosen |= best_thresholds(trial, card.design.upright)

    def learnt(name: str) -> bool:
        accuracy = getattr(scores.classes.get(name), "heading_accuracy", None)
        return name in kept if accuracy is None else accuracy >= _HEADING_LEARNT

    detector.card = replace(
        card,
        thresholds=tuple(chosen[name] for name in card.classes),
        directed=tuple(filter(learnt, card.classes)),
    )


def leave_graph(
    detector: Detector,
    tiles: Tiles,
    data: TrainingData,
    scores: Scores,
    run: Run,
    say: Callable[[str], None],
) -> None:
    """In INT8 if that keeps the accuracy, and else in float32."""
    from aslant.api.deploying import checked_graph, score_graph
    from aslant.export.calibration import calibration_crops
    from aslant.export.graph import save_graph
    from aslant.export.quantisation import quantise

    try:
        graph, _ = checked_graph(detector)
        small = quantise(graph, calibration_crops(tiles))
        ap = score_graph(small, data).ap
    except ModelError as error:
        warn(f"{error}; the run's model needs torch")
        return
    chance = _CHANCE * np.linalg.norm([row.labels**-0.5 for row in scores.classes.values()])
    good = scores.ap - ap <= np.clip(chance / len(scores.classes), *_INT8_LOSS)
    save_graph(small if good else graph, run.graph)
    kind = "INT8, which scores" if good else "float32, since INT8 scored only"
    say(f"onnx      {kind} AP50:95 {100 * ap:.1f}")
