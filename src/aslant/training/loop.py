"""The training loop: its pace, checkpoints, validation and interruption."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from aslant.errors import TrainingError
from aslant.models.detector import Detector
from aslant.training.batches import Batcher, Staged
from aslant.training.hardware import Hardware
from aslant.training.learner import Learner
from aslant.training.loss import PARTS, Loss
from aslant.training.optimisers import rate_share
from aslant.training.run import Position, Record, Run, Setup
from aslant.training.sampling import Sampler
from aslant.training.tiles import Tiles

CHECKPOINT_SECONDS = 60.0
_STEPS_A_LOOK = 10  # the host waits for the device, and for other processes, only this often
_SETTLING_STEPS = 2  # the first ones say nothing about the pace
_VALIDATION_SHARE = 0.03  # of the time
_LEAST_BETWEEN_VALIDATIONS = 30.0
_FASTER_IN_USE = 2.0  # pixels a second in validation, over those in training
_MOST_FOR_FINISHING = 0.25  # of a time budget


class Status(NamedTuple):
    step: int
    progress: float
    seconds_left: float
    loss: float
    images_per_second: float
    scores: Mapping[str, float]  # of the latest validation


@dataclass(frozen=True)
class Hooks:
    validate: Callable[[Detector], Mapping[str, float]] | None = None
    validation_pixels: float = 0.0
    finishing_seconds: float = 0.0  # that the caller needs after the loop, besides validation
    watch: Callable[[Status], None] = lambda _: None


def fit(
    detector: Detector,
    tiles: Tiles,
    setup: Setup,
    run: Run,
    hardware: Hardware,
    hooks: Hooks,
    started: float | None = None,
) -> tuple[Detector, Position]:
    """Trains from the run's checkpoint, if it has one, and returns the averaged detector.

    A time budget counts from `started`, by the monotonic clock.
    """
    loop = _Loop(detector, tiles, setup, run, hardware, hooks, started or time.monotonic())
    with ExitStack() as stack:
        stopping = stack.enter_context(_catching_interrupts())
        if hardware.leads:
            loop.record = stack.enter_context(run.recording(loop.at.step))
        loop.go(stack.enter_context(ThreadPoolExecutor(1)), stopping)
    return loop.learner.average, loop.at


class _Loop:
    def __init__(
        self,
        detector: Detector,
        tiles: Tiles,
        setup: Setup,
        run: Run,
        hardware: Hardware,
        hooks: Hooks,
        started: float,
    ) -> None:
        self._setup, self._run, self._hardware, self._hooks = setup, run, hardware, hooks
        recipe, classes, on_gpu = setup.recipe, setup.card.classes, hardware.on_gpu
        round_classes = [n for n, name in enumerate(classes) if name in recipe.feed.round]
        self._sampler = Sampler(tiles, recipe.feed, recipe.design, round_classes)
        room = torch.cuda.mem_get_info()[0] / 2 if on_gpu else np.inf
        resident = not tiles.streams and tiles.pixels.nbytes < room
        self._batcher = Batcher(tiles, hardware.device, resident, static=on_gpu)
        loss = Loss(recipe.objective, recipe.design, tiles.labels, len(classes), static=on_gpu)
        self.learner, self.at = Learner(detector, loss, recipe, hardware), Position()
        self.record: Record = lambda position, values: None
        if hardware.agreed(run.begun):
            state, self.at = hardware.agreed(run.read_checkpoint() if hardware.leads else None)  # type: ignore[misc]
            self.learner.restore(state)
        elif hardware.leads:
            run.write_checkpoint(self.learner.state(), self.at)
            run.write_setup(setup)
        self._origin = started - self.at.seconds
        self._saved = self._validated = time.monotonic()
        self._step_seconds = self._stride = 0.0  # the latter is the progress of one step
        self._scores: Mapping[str, float] = {}

    def go(self, pool: ThreadPoolExecutor, stopping: threading.Event) -> None:
        at, steps = self.at, self._setup.steps
        coming = pool.submit(self._stage, at.step, at.progress)
        losses, looked, first = [], time.monotonic(), at.step
        while at.progress < 1:
            staged = coming.result()
            after = (at.step + 1) / steps if steps else min(1, at.progress + self._stride)
            coming = pool.submit(self._stage, at.step + 1, after)
            losses.append(self.learner.learn(*self._batcher.finish(staged), at.step, at.progress))
            at.step, at.progress = at.step + 1, after
            early = at.step - first <= 2 * _SETTLING_STEPS
            alone_and_stopping = stopping.is_set() and self._hardware.processes == 1
            if early or at.step % _STEPS_A_LOOK == 0 or after == 1 or alone_and_stopping:
                parts = torch.stack(losses).mean(0).tolist()
                pace = (time.monotonic() - looked) / len(losses)
                self._step_seconds += (pace - self._step_seconds) * (1 if early else 0.2)
                self._look(parts, pace, at.step - first > _SETTLING_STEPS, stopping.is_set())
                losses, looked = [], time.monotonic()

    def _stage(self, step: int, progress: float) -> Staged:
        # A generator for each step, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([self._setup.seed, self._hardware.rank, step])
        return self._batcher.stage(self._sampler.draw(rng, progress))

    def _look(self, parts: list[float], pace: float, settled: bool, stopping: bool) -> None:
        at, setup, now = self.at, self._setup, time.monotonic()
        at.seconds, feed = now - self._origin, setup.recipe.feed
        validation = self._hooks.validation_pixels / (feed.batch * feed.crop**2)
        validation *= self._step_seconds / _FASTER_IN_USE
        finishing = 2 * validation + self._hooks.finishing_seconds
        left = setup.seconds - min(finishing, _MOST_FOR_FINISHING * setup.seconds) - at.seconds
        if setup.steps:
            left = (setup.steps - at.step) * self._step_seconds
        stride = (1 - at.progress) / max(1, left / self._step_seconds) if settled else 0.0
        finite = bool(np.isfinite(parts).all()) and self.learner.is_finite()
        strides, stops, finites = zip(
            *self._hardware.gathered((stride, stopping, finite)), strict=True
        )
        if not all(finites):
            raise TrainingError(self._cause_of_divergence(parts))
        self._stride = strides[0]

        speed = feed.batch * self._hardware.processes / pace
        named = {f"loss_{name}": part for name, part in zip(PARTS, parts, strict=True) if part}
        rate = setup.recipe.schedule.rate * rate_share(setup.recipe.schedule, at.step, at.progress)
        self.record(at, {"loss": sum(parts), **named, "rate": rate, "images_per_second": speed})
        if self._hardware.leads:
            if any(stops) or at.progress == 1 or now - self._saved >= CHECKPOINT_SECONDS:
                self._run.write_checkpoint(self.learner.state(), at)
                self._saved = now
            gap = max(_LEAST_BETWEEN_VALIDATIONS, validation / _VALIDATION_SHARE)
            due = now - self._validated > gap and left > gap / 2 and not any(stops)
            if due and self._hooks.validate:
                self._scores = self._hooks.validate(self.learner.average)
                self._validated = time.monotonic()
                self.record(at, self._scores)
            self._hooks.watch(
                Status(at.step, at.progress, max(left, 0), sum(parts), speed, self._scores)
            )
        if any(stops):
            raise KeyboardInterrupt

    def _cause_of_divergence(self, parts: list[float]) -> str:
        broken = [name for name, part in zip(PARTS, parts, strict=True) if not np.isfinite(part)]
        what = f"the loss on {' and '.join(broken)} is" if broken else "the weights are"
        return (
            f"{self._run.folder}: {what} not finite at step {self.at.step}; the last good "
            f"checkpoint is kept. Train anew with a rate below {self._setup.recipe.schedule.rate:g}"
        )


@contextmanager
def _catching_interrupts() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM sets the event, so that a step ends whole. A second acts."""
    asked = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in before.items() if in_main else ():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        asked.set()
        signal.signal(number, before[signal.Signals(number)])

    for number in before if in_main else ():
        signal.signal(number, note)
    try:
        yield asked
    finally:
        restore()
