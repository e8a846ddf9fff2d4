"""Training a model, from labels on disk to a finished run folder."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aslant.api import finishing
from aslant.api.preparing import describe, prepare
from aslant.api.training_data import TrainingData
from aslant.api.training_request import Request
from aslant.card import Card
from aslant.errors import AslantWarning, TrainingError
from aslant.evaluation import Scores
from aslant.files import PathLike
from aslant.models.detector import Detector
from aslant.models.storage import save_detector
from aslant.objects import Objects
from aslant.reports.report import Repair, write_report
from aslant.training.hardware import open_hardware
from aslant.training.loading import Layout
from aslant.training.loop import Hooks, Status, fit
from aslant.training.recipe import Recipe
from aslant.training.run import Run

_MEMORY_FOR_TILES = 0.4
_OF_THIS_RUN = ("splits", "train_images")


@dataclass(frozen=True)
class Trained:
    """A finished run. `aslant.load` and `aslant.evaluate` take it as a model."""

    folder: Path
    card: Card
    scores: Scores | None  # on validation, if there was any
    steps: int

    def __fspath__(self) -> str:
        return str(self.folder)


def train(
    data: PathLike | Objects,
    out: PathLike,
    *,
    recipe: Recipe | PathLike | None = None,
    start: PathLike | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    terms: str = "",
    resume: bool = False,
    device: str = "auto",
    export: bool = True,
    report: bool = True,
    log: Callable[[str], None] | None = None,
    watch: Callable[[Status], None] | None = None,
    **reading: Any,
) -> Trained:
    """Trains on the labels in `data`, and leaves the model in the new folder `out`.

    The options are those of `aslant train`, with `start` for --from. Further keywords say how
    the data is read: `splits`, `bands`, `nodata` and those of `read_labels`. `log` gets each line
    that the command would print, and `watch` the status every few steps.
    """
    started, run = time.monotonic(), Run(Path(out))
    request = Request(recipe, start, minutes, epochs, settings or {}, seed, terms)
    with open_hardware(device) as hardware:
        say = log if log and hardware.leads else lambda _: None
        if resume:
            setup = run.read_setup()
            request.require_same_as(setup)
            loaded = TrainingData.read(data, reading, setup.reading)
            if loaded.fingerprint != setup.fingerprint:
                raise TrainingError(f"{loaded.train.path}: is not the data that {out} began with")
            detector, layout = Detector(setup.card), Layout.of(loaded.train.objects, setup.card)
        else:
            run.require_unused()
            loaded = TrainingData.read(data, reading)
            setup, detector, layout, origin = prepare(request, loaded, run.folder, hardware)
            setup = hardware.agreed(setup)  # which also waits for all to have found the folder free
            for line in describe(setup, loaded, origin, hardware):
                say(line)
        scratch = next(folder for folder in run.folder.absolute().parents if folder.exists())
        pixels, memory = loaded.pixel_options(setup.card), _MEMORY_FOR_TILES * hardware.memory
        tiles, card = layout.decode(setup.card, pixels, memory, scratch)
        if not resume:
            run.require_unused()  # another job may have taken it meanwhile
        setup, protocol = replace(setup, card=card), finishing.protocol_for(card)
        # Validation shows whether the headings that the labels teach were learnt.
        directed = {*card.directed, *finishing.classes_with_fronts(tiles.labels, setup)}
        detector.card = replace(card, directed=tuple(directed))

        def validate(average: Detector) -> Mapping[str, float]:
            with warnings.catch_warnings(
                action="ignore", category=AslantWarning
            ):  # told at the end
                return _metrics(finishing.try_detector(average, loaded, run).scores(protocol))

        hooks = Hooks(
            validate if loaded.val else None,
            loaded.checked_pixels * card.scale**2,
            finishing.export_seconds(detector) * export,
            watch or (lambda _: None),
        )
        average, position = fit(detector, tiles, setup, run, hardware, hooks, started)
    if not hardware.leads:
        return Trained(run.folder, average.card, None, position.step)

    trial = finishing.shift_onto_labels(average, finishing.try_detector(average, loaded, run))
    scores = trial.scores(protocol)
    finishing.complete_card(average, trial, scores, kept=card.directed)
    save_detector(average, run.weights)
    if loaded.val:
        if not any("ap" in row for row in run.history()[-1:]):  # a finished run may be resumed
            with run.recording(position.step) as record:
                record(position, _metrics(scores))
        say(f"scores    {in_words(scores)} on val")
    if export:
        finishing.leave_graph(average, tiles, loaded, scores, run, say)
    if report and loaded.val:
        given = {k: v for k, v in loaded.stored_options.items() if k not in _OF_THIS_RUN}
        repair = None if isinstance(data, Objects) else Repair(data, out, given)
        options: dict[str, Any] = {"reading": pixels, "history": run.history(), "repair": repair}
        for line in write_report(run.report, [trial], protocol, **options)[0].advice:
            say(line)
        say(f"report    {run.report}")
    say(f"model     {run.folder}, after {position.step:,} steps")
    return Trained(run.folder, average.card, scores if loaded.val else None, position.step)


def _metrics(scores: Scores) -> dict[str, float]:
    return {"ap50": scores.ap50, "ap75": scores.ap75, "ap": scores.ap}


def in_words(scores: Scores) -> str:
    return (
        f"AP50 {100 * scores.ap50:.1f}  AP75 {100 * scores.ap75:.1f}  AP50:95 {100 * scores.ap:.1f}"
    )
