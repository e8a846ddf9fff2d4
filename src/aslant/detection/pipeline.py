"""Many scenes through one runtime, with reading, inference and merging overlapped."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from aslant.cores import usable_cores
from aslant.detection.inputs import Input, as_mosaics
from aslant.detection.merging import Sightings
from aslant.detection.runtime import Runtime
from aslant.detection.scan import Scan
from aslant.detection.settings import Settings
from aslant.errors import ImageError, warn
from aslant.geometry import nms
from aslant.imagery import gdal_settings, open_source
from aslant.objects import Objects

Progress = Callable[[float], None]  # called with the share of the job that is done


@dataclass
class Outcome:
    parts: list[Objects] = field(default_factory=list)  # one for each scene that could be read
    failures: list[ImageError] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # everything that was read
    notes: dict[str, list[str]] = field(default_factory=dict)  # the scenes that each applies to
    windows: int = 0


def detect_scenes(
    runtime: Runtime,
    inputs: list[Input],
    settings: Settings,
    mosaic: bool = False,
    progress: Progress | None = None,
) -> Outcome:
    """An image that cannot be read becomes a failure in the outcome, and the rest are done."""
    pool = ThreadPoolExecutor(3 * usable_cores())
    pipeline = _Pipeline(runtime, settings, pool, progress or (lambda _: None))
    try:
        with gdal_settings():
            if mosaic:
                inputs, pipeline.outcome.failures = as_mosaics(inputs, settings.reading)
            outcome = pipeline.run(inputs)
    finally:
        pool.shutdown(cancel_futures=True)
    for note, scenes in outcome.notes.items():
        others = f" and {len(scenes) - 1:,} more" if len(scenes) > 1 else ""
        warn(f"{scenes[0]}{others}: {note}")
    if settings.area and outcome.parts and not outcome.windows:
        warn(f"{settings.area.name}: leaves no part of the images to search; is its CRS right?")
    return outcome


class _Pipeline:
    """The calling thread reads and merges; the pool runs the model on the windows in between."""

    def __init__(
        self, runtime: Runtime, settings: Settings, pool: ThreadPoolExecutor, progress: Progress
    ) -> None:
        self._runtime, self._settings, self._pool, self._progress = (
            runtime,
            settings,
            pool,
            progress,
        )
        self._running: set[Future[Sightings]] = set()
        self._started: deque[tuple[Scan, list[Future[Sightings]]]] = deque()
        self._done = 0.0
        self.outcome = Outcome()

    def run(self, inputs: list[Input]) -> Outcome:
        for number, (name, given) in enumerate(inputs):
            self._done = number / len(inputs)
            try:
                with closing(open_source(given, name, self._settings.reading)) as source:
                    self.outcome.files += source.files
                    scan = Scan(source, self._settings)
                    with gdal_settings(scan.cache_bytes) if len(scan.wanted) > 1 else nullcontext():
                        self._start(scan, len(inputs))
            except ImageError as error:
                self.outcome.failures.append(error)
            if number == 0:
                nms([0, 0, 1, 1, 0], [1], 1)  # loads its kernels while the model is compiled
            while self._started and all(look.done() for look in self._started[0][1]):
                self._finish()
        while self._started:
            self._finish()
        self._progress(1.0)
        return self.outcome

    def _start(self, scan: Scan, scenes: int) -> None:
        def tick() -> None:
            self._done += 1 / (scan.reads * scenes)
            self._progress(min(self._done, 1.0))

        grid, looks = scan.grid, []
        infer, at_once = self._runtime.prepare(
            grid.height, grid.width, len(scan.wanted), scenes == 1
        )
        for index, fetched in scan.fetch(tick):
            looks.append(self._pool.submit(scan.look, infer, index, fetched))
            self._running.add(looks[-1])
            del fetched  # or it would stay in memory while the next is read
            while len(self._running) >= at_once:
                done, self._running = wait(self._running, return_when=FIRST_COMPLETED)
                for look in done:
                    look.result()  # a model that cannot run stops the job now, not at the end
        self._started.append((scan, looks))
        self.outcome.windows += len(scan.wanted)

    def _finish(self) -> None:
        scan, looks = self._started.popleft()
        self.outcome.parts.append(scan.finish([look.result() for look in looks]))
        for note in scan.notes():
            self.outcome.notes.setdefault(note, []).append(str(scan.source.image))
