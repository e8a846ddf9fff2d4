"""The end of a run: thresholds, headings, and the model's files."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from aslant.api.evaluating import try_model
from aslant.api.model import Model
from aslant.api.training_data import TrainingData, in_words, protocol_for
from aslant.card import Card
from aslant.detection.torch_runtime import TorchRuntime
from aslant.errors import AslantWarning, ModelError, warn
from aslant.evaluation import Scores, Trial
from aslant.evaluation.shift import label_shift
from aslant.evaluation.thresholds import best_thresholds
from aslant.export.calibration import CALIBRATION_PIXELS, calibration_crops
from aslant.files import PathLike
from aslant.models.detector import Detector
from aslant.models.storage import save_detector
from aslant.objects import Objects
from aslant.reports.report import Entry, Repair, write_report
from aslant.training.loop import Loop
from aslant.training.run import Run, Setup
from aslant.training.tiles import Tiles

_HEADING_LEARNT = 0.7  # the share within 45 degrees; knowing only the axis gives a half
_INT8_LOSS = 0.005, 0.02  # of AP50:95: allowed on many labels, and at most on few
_CHANCE = 0.15  # over the root of its labels: how far a class's AP moves when boxes barely do
_EXPORT_SECONDS, _REPORT_SECONDS = 4.0, 2.0  # roughly, besides the work on pixels
_OF_THIS_RUN = ("splits", "train_images")


@dataclass(frozen=True)
class Finisher:
    setup: Setup
    data: TrainingData
    tiles: Tiles
    run: Run
    exports: bool
    reports: bool
    say: Callable[[str], None]

    @property
    def card_to_try(self) -> Card:
        """With every heading that the labels teach, so that validation shows which were learnt."""
        card, labels = self.setup.card, self.tiles.labels
        marked = np.unique(labels.classes[np.isfinite(labels.headings) & ~labels.ignored])
        taught = {card.classes[number] for number in marked if card.design.heading}
        return replace(card, directed=(*card.directed, *taught - set(self.setup.recipe.feed.round)))

    def seconds(self, validation: float, pixel: float) -> float:
        """What `finish` will take, if the network takes so long for validation and for a pixel."""
        export = _EXPORT_SECONDS + CALIBRATION_PIXELS * pixel + validation / 2
        return validation + export * self.exports + _REPORT_SECONDS * self.reports

    def validate(self, detector: Detector) -> dict[str, float]:
        with warnings.catch_warnings(action="ignore", category=AslantWarning):  # told at the end
            return _metrics(self._try(detector).scores(protocol_for(detector.card)))

    def finish(self, loop: Loop, source: PathLike | Objects) -> Scores | None:
        """Completes the card and writes the files. Returns the scores, if there is validation."""
        detector = loop.learner.average
        trial = _shift_onto_labels(detector, self._try(detector))
        scores = trial.scores(protocol_for(detector.card))
        _complete_card(detector, trial, scores, kept=self.setup.card.directed)
        save_detector(detector, self.run.weights)
        if self.data.val:
            if not any("ap" in row for row in loop.metrics.rows[-1:]):  # it may have been finished
                loop.metrics.record(loop.at.step, loop.at.seconds, _metrics(scores))
            self.say(f"scores    {in_words(scores)} on val")
        if self.exports:
            self._leave_graph(detector, scores)
        if self.reports and self.data.val:
            self._leave_report(trial, loop.metrics.rows, source)
        return scores if self.data.val else None

    def _try(self, detector: Detector) -> Trial:
        device = str(next(detector.parameters()).device)
        model = Model(TorchRuntime(self.run.weights, device, detector))
        return try_model(model, self.data.checked, **self.data.detecting)

    def _leave_graph(self, detector: Detector, scores: Scores) -> None:
        """In INT8 if that keeps the accuracy, and else in float32."""
        from aslant.api.deploying import checked_graph, score_graph
        from aslant.export.graph import save_graph
        from aslant.export.quantisation import quantise

        try:
            graph, _ = checked_graph(detector)
            small = quantise(graph, calibration_crops(self.tiles))
            with warnings.catch_warnings(action="ignore", category=AslantWarning):  # told already
                ap = score_graph(small, self.data).ap
        except ModelError as error:
            warn(f"{error}; the run's model needs torch")
            return
        chance = _CHANCE * np.linalg.norm([row.labels**-0.5 for row in scores.classes.values()])
        good = scores.ap - ap <= np.clip(chance / len(scores.classes), *_INT8_LOSS)
        save_graph(small if good else graph, self.run.graph)
        kind = "INT8, which scores" if good else "float32, since INT8 scored only"
        self.say(f"onnx      {kind} AP50:95 {100 * ap:.1f}")

    def _leave_report(
        self, trial: Trial, history: list[dict[str, float]], source: PathLike | Objects
    ) -> None:
        card, run = self.setup.card, self.run
        given = {k: v for k, v in self.data.stored_options.items() if k not in _OF_THIS_RUN}
        repair = None if isinstance(source, Objects) else Repair(source, run.folder, given)
        entry = Entry(trial, self.data.pixel_options(card), history, repair)
        for line in write_report(run.report, [entry], protocol_for(card))[0].advice:
            self.say(line)
        self.say(f"report    {run.report}")


def _metrics(scores: Scores) -> dict[str, float]:
    return {"ap50": scores.ap50, "ap75": scores.ap75, "ap": scores.ap}


def _shift_onto_labels(detector: Detector, trial: Trial) -> Trial:
    """Stores the labels' shift in the card, and returns the trial as it would now come out."""
    card, found = detector.card, trial.found
    shift = label_shift(trial, card.design.upright)
    detector.card = replace(card, shift=tuple((card.shift + shift * card.scale).round(2).tolist()))
    moved = replace(found, corners=found.corners + shift, keypoints=found.keypoints + shift)
    return replace(trial, found=moved)


def _complete_card(detector: Detector, trial: Trial, scores: Scores, kept: Collection[str]) -> None:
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
