"""Who looks at a scene's windows: threads of this process, or the workers of a cluster."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, NamedTuple, Protocol

from aslant.cores import usable_cores
from aslant.detection.merging import Sightings
from aslant.detection.runtime import Runtime
from aslant.detection.scan import Scan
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
    """The calling thread reads, and a pool runs the model."""

    def __init__(self, runtime: Runtime, alone: bool) -> None:
        self._runtime, self._alone = runtime, alone
        self._pool = ThreadPoolExecutor(3 * usable_cores())

    def start(self, scan: Scan, given: Any, advance: Callable[[float], None]) -> Tasks:
        grid, windows = scan.grid, len(scan.wanted)
        infer, at_once = self._runtime.prepare(grid.height, grid.width, windows, self._alone)
        with gdal_settings(scan.cache_bytes) if windows > 1 else nullcontext():
            for index, fetched in scan.fetch(lambda: advance(1 / scan.reads)):
                future = self._pool.submit(scan.look, infer, index, fetched)
                del fetched  # or it would stay in memory while the next is read
                yield Task(future, at_once)

    def receive(self, scan: Scan, task: Task) -> list[Sightings]:
        return [task.future.result()]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
