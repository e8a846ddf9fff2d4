"""The training loop: its pace, checkpoints, validation and interruption."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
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
from aslant.training.metrics import Metrics
from aslant.training.optimisers import rate_share
from aslant.training.run import Position, Run, Setup
from aslant.training.sampling import Sampler
from aslant.training.tiles import Tiles

CHECKPOINT_SECONDS = 60.0
_STEPS_A_LOOK = 10  # the host waits for the device, and for other processes, only this often
_SETTLING_STEPS = 2  # the first ones say nothing about the pace
_VALIDATION_SHARE = 0.03  # of the time
_LEAST_BETWEEN_VALIDATIONS = 30.0
_FASTER_IN_USE = 2.0  # pixels a second in validation, over those in training
_MOST_FOR_FINISHING = 0.5  # of a time budget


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
    # What the caller needs after the loop, from the seconds of one validation and of one pixel.
    finishing_seconds: Callable[[float, float], float] = lambda validation, pixel: 0.0
    watch: Callable[[Status], None] = lambda _: None


class Loop:
    """Trains from the run's checkpoint, if it has one. The result is `learner.average`."""

    metrics: Metrics  # in the leading process

    def __init__(
        self, detector: Detector, tiles: Tiles, setup: Setup, run: Run, hardware: Hardware
    ) -> None:
        self._setup, self._run, self._hardware = setup, run, hardware
        recipe, classes, on_gpu = setup.recipe, setup.card.classes, hardware.on_gpu
        round_classes = [n for n, name in enumerate(classes) if name in recipe.feed.round]
        self._sampler = Sampler(tiles, recipe.feed, recipe.design, round_classes)
        room = hardware.gpu_memory / 2 if on_gpu else np.inf
        resident = not tiles.streams and tiles.pixels.nbytes < room
        self._batcher = Batcher(tiles, hardware.device, resident, static=on_gpu)
        loss = Loss(recipe.objective, recipe.design, tiles.labels, len(classes), static=on_gpu)
        self.learner, self.at = Learner(detector, loss, recipe, hardware), Position()
        if hardware.agreed(run.begun):
            self._restore()
        elif hardware.leads:
            run.begin(setup, self.learner.state())
        if hardware.leads:
            self.metrics = Metrics(run.metrics, self.at.step)
        self._step_seconds = self._stride = 0.0  # the latter is the progress of one step
        self._validation_seconds = 0.0  # of the latest
        self._scores: Mapping[str, float] = {}

    def _restore(self) -> None:
        hardware, run = self._hardware, self._run
        state, self.at = hardware.agreed(run.read_checkpoint() if hardware.leads else None)  # type: ignore[misc]
        try:
            self.learner.restore(state)
        except (KeyError, RuntimeError, ValueError) as error:
            raise TrainingError(f"{run.checkpoint}: does not fit its run's network") from error
        if not self.learner.is_finite():
            raise TrainingError(f"{run.checkpoint}: damaged: some weights are not finite")

    def fit(self, hooks: Hooks, started: float) -> None:
        """A time budget counts from `started`, by the monotonic clock."""
        self._hooks, self._origin = hooks, started - self.at.seconds
        self._saved = self._validated = time.monotonic()
        with _catching_interrupts() as stopping, ThreadPoolExecutor(1) as pool:
            self._go(pool, stopping)
        if stopping.is_set():  # it came after the last look, whose checkpoint is written
            raise KeyboardInterrupt

    def _go(self, pool: ThreadPoolExecutor, stopping: threading.Event) -> None:
        steps, first = self._setup.steps, self.at.step
        coming = pool.submit(self._stage, self.at.step, self.at.progress)
        losses, looked = [], time.monotonic()
        while self.at.progress < 1:
            step, progress, staged = self.at.step, self.at.progress, coming.result()
            after = min(1, (step + 1) / steps if steps else progress + self._stride)
            coming = pool.submit(self._stage, step + 1, after)
            losses.append(self.learner.learn(*self._batcher.finish(staged), step, progress))
            self.at = Position(step := step + 1, after, max(0, time.monotonic() - self._origin))
            early = step - first <= 2 * _SETTLING_STEPS
            alone_and_stopping = stopping.is_set() and self._hardware.processes == 1
            if early or step % _STEPS_A_LOOK == 0 or after == 1 or alone_and_stopping:
                parts = torch.stack(losses).mean(0).tolist()
                pace = (time.monotonic() - looked) / len(losses)
                self._step_seconds += (pace - self._step_seconds) * (1 if early else 0.2)
                self._look(parts, pace, step - first > _SETTLING_STEPS, stopping.is_set())
                losses, looked = [], time.monotonic()

    def _stage(self, step: int, progress: float) -> Staged:
        # A generator for each step, so that a resumed run draws what an unbroken one would.
        rng = np.random.default_rng([self._setup.seed, self._hardware.rank, step])
        return self._batcher.stage(self._sampler.draw(rng, progress))

    def _look(self, parts: list[float], pace: float, settled: bool, stopping: bool) -> None:
        at, setup, now = self.at, self._setup, time.monotonic()
        feed = setup.recipe.feed
        pixel = self._step_seconds / (feed.batch * feed.crop**2) / _FASTER_IN_USE
        validation = self._validation_seconds or self._hooks.validation_pixels * pixel
        finishing = self._hooks.finishing_seconds(validation, pixel)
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
        if self._hardware.leads:
            if any(stops) or at.progress == 1 or now - self._saved >= CHECKPOINT_SECONDS:
                self._run.write_checkpoint(self.learner.state(), at)
                self._saved = now
            values = {"loss": sum(parts), **named, "rate": rate, "images_per_second": speed}
            self.metrics.record(at.step, at.seconds, values)
            gap = max(_LEAST_BETWEEN_VALIDATIONS, validation / _VALIDATION_SHARE)
            due = now - self._validated > gap and left > gap / 2 and not any(stops)
            if due and self._hooks.validate:
                began = time.monotonic()
                self._scores = self._hooks.validate(self.learner.average)
                self._validated = time.monotonic()
                self._validation_seconds = self._validated - began
                self.metrics.record(at.step, at.seconds, self._scores)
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
