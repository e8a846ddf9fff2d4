"""Training a model, from labels on disk to a finished run folder."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aslant.api.finishing import Finisher
from aslant.api.preparing import describe, prepare, resumed
from aslant.api.training_data import TrainingData
from aslant.api.training_request import Request
from aslant.card import Card
from aslant.evaluation import Scores
from aslant.files import PathLike
from aslant.objects import Objects
from aslant.training.choices import require_room
from aslant.training.hardware import open_hardware
from aslant.training.loop import Hooks, Loop, Status
from aslant.training.recipe import Recipe
from aslant.training.run import Run

_MEMORY_FOR_TILES = 0.4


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
    decoding: Callable[[float], None] | None = None,
    **reading: Any,
) -> Trained:
    """Trains on the labels in `data`, and leaves the model in the new folder `out`.

    The options are those of `aslant train`, with `start` for --from. Further keywords say how
    the data is read: `splits`, `bands`, `nodata` and those of `read_labels`. `log` gets each line
    that the command would print, `decoding` the share of the images that is ready, and `watch`
    the status every few steps.
    """
    started, run = time.monotonic(), Run(Path(out))
    request = Request(recipe, start, minutes, epochs, settings or {}, seed, terms)
    with ExitStack() as claim:
        with open_hardware(device) as hardware:
            say = log if log and hardware.leads else _quiet
            if resume:
                request.require_same_as(setup := run.read_setup())
                claim.enter_context(run.claimed() if hardware.leads else nullcontext())
                loaded = TrainingData.read(data, reading, setup.reading)
                detector, layout = resumed(setup, loaded, run)
            else:
                run.require_unused()
                loaded = TrainingData.read(data, reading)
                setup, detector, layout, origin = prepare(request, loaded, run.folder, hardware)
                setup = hardware.agreed(setup)  # which waits for all to have found the folder free
                for line in describe(setup, loaded, origin, hardware):
                    say(line)
            require_room(setup.recipe, hardware.gpu_memory or hardware.memory)
            scratch = next(folder for folder in run.folder.absolute().parents if folder.exists())
            pixels, memory = loaded.pixel_options(setup.card), _MEMORY_FOR_TILES * hardware.memory
            tiles, card = layout.decode(setup.card, pixels, memory, scratch, decoding or _quiet)
            if hardware.leads and not resume:
                claim.enter_context(run.claimed())
                run.require_unused()  # another job may have taken it meanwhile
            setup = replace(setup, card=card)
            finisher = Finisher(setup, loaded, tiles, run, export, report, say)
            detector.card = finisher.card_to_try
            loop = Loop(detector, tiles, setup, run, hardware)
            validate = finisher.validate if loaded.val else None
            pixels_checked = loaded.checked_pixels * card.scale**2
            loop.fit(Hooks(validate, pixels_checked, finisher.seconds, watch or _quiet), started)
        average = loop.learner.average
        scores = finisher.finish(loop, data) if hardware.leads else None
    say(f"model     {run.folder}, after {loop.at.step:,} steps")
    return Trained(run.folder, average.card, scores, loop.at.step)


def _quiet(_: object) -> None:
    pass
