"""Who looks at a scene's windows: threads of this process, or the workers of a cluster."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from aslant.cores import usable_cores
from aslant.detection.inputs import from_anywhere, is_on_file
from aslant.detection.merging import Sightings
from aslant.detection.runtime import Infer, Runtime
from aslant.detection.scan import Scan
from aslant.detection.settings import Settings
from aslant.detection.worker import Plan, Report, read_and_look
from aslant.imagery import gdal_settings


class Task(NamedTuple):
    """Some windows of a scene, under way."""

    future: Any  # the standard library's or Dask's
    at_once: int  # no other task should start while this many are under way
    share: float = 0.0  # of the scene's progress, to be counted when it is done


Tasks = Generator[Task, None, None]


class Crew(Protocol):
    def start(self, scan: Scan, given: Any, advance: Callable[[float], None]) -> Tasks:
        """Starts the scene's tasks one at a time, in the order of its windows.

        `advance` takes each share of the scene's progress that no task stands for.
        """

    def receive(self, scan: Scan, task: Task) -> list[Sightings]:
        """What a task that is done saw, window by window."""


class Threads:
    """A pool runs the model. The calling thread reads, unless a GPU would outrun it."""

    def __init__(self, runtime: Runtime, settings: Settings, alone: bool) -> None:
        self._runtime, self._alone = runtime, alone
        self._settings = replace(settings, area=None, exclude=None)  # a plan says where to look
        self._pool = ThreadPoolExecutor(3 * usable_cores())

    def start(self, scan: Scan, given: Any, advance: Callable[[float], None]) -> Tasks:
        grid, windows = scan.grid, len(scan.wanted)
        infer, at_once = self._runtime.prepare(grid.height, grid.width, windows, self._alone)
        # Each reader of a file stored in rows would decode them again.
        apart = is_on_file(given) and (windows == 1 or not scan.source.row_bytes)
        if apart and self._runtime.device != "cpu":
            yield from self._read_in_pool(scan, given, infer, max(at_once, min(usable_cores(), 8)))
            return
        with gdal_settings(scan.cache_bytes) if windows > 1 else nullcontext():
            for index, fetched in scan.fetch(lambda: advance(1 / scan.reads)):
                future = self._pool.submit(scan.look, infer, index, fetched)
                del fetched  # or it would stay in memory while the next is read
                yield Task(future, at_once)

    def _read_in_pool(self, scan: Scan, given: Any, infer: Infer, at_once: int) -> Tasks:
        plan = Plan(from_anywhere(given), scan.source.image.whole, scan.grid)
        if len(scan.wanted) > 1:
            scan.scene.measure_tone([scan.grid[index] for index in scan.wanted])
            plan = replace(plan, tone=scan.scene.tone)
        for index in scan.wanted:
            future = self._pool.submit(read_and_look, self._settings, plan, [index], infer)
            yield Task(future, at_once, 1 / len(scan.wanted))

    def receive(self, scan: Scan, task: Task) -> list[Sightings]:
        seen = task.future.result()
        return seen.told_to(scan) if isinstance(seen, Report) else [seen]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
