"""The workers of a Dask cluster as a crew. They read and run windows; merging stays here."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.metadata import version
from itertools import groupby
from typing import Any

import dask
from distributed import Client, KilledWorker

from aslant.detection import worker
from aslant.detection.crew import Task, Tasks
from aslant.detection.inputs import from_anywhere
from aslant.detection.merging import Sightings
from aslant.detection.model_files import ModelFile
from aslant.detection.scan import Scan
from aslant.detection.settings import Settings
from aslant.errors import ClusterError, ImageError, cause_of, warn

_PIXELS_A_TASK = 20e6  # about half a second, against a few milliseconds to schedule and open
_TASKS_A_THREAD = 4  # under way, so that no thread waits for the next
_FEWEST_UNDER_WAY = 32  # a cluster that scales itself does so by the tasks that wait
_RECOUNT_SECONDS = 5.0


@contextmanager
def connect(cluster: Any, model: ModelFile, settings: Settings) -> Iterator["Workers"]:
    """`cluster` is a scheduler's address, a Dask cluster, or a client, which is left open."""
    with ExitStack() as stack:
        client = cluster if isinstance(cluster, Client) else stack.enter_context(_client(cluster))
        if client.scheduler is None:
            raise ClusterError("the cluster's client is closed")
        workers = Workers(client, model, settings)
        stack.callback(workers.close)
        yield workers


def _client(cluster: Any) -> Any:
    if not cluster and not hasattr(cluster, "scheduler_address"):  # Dask would start its own
        raise ClusterError("the cluster's address is empty; give one such as tcp://host:8786")
    try:
        return Client(cluster, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise ClusterError(f"{cluster}: no Dask scheduler answers: {cause_of(error)}") from error


class Workers:
    def __init__(self, client: Any, model: ModelFile, settings: Settings) -> None:
        self._client, self._address = client, client.scheduler.address
        self._threads, self._counted = 0, -math.inf
        brief = worker.Brief(model, replace(settings, area=None, exclude=None))
        with self._reporting():
            self._require_same_version()
            if not self._count_threads():
                warn(f"{self._address}: has no workers yet; waiting for some")
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
                self._brief = client.submit(worker.hold, brief, pure=False)

    def start(self, scan: Scan, given: Any, advance: Callable[[float], None]) -> Tasks:
        with self._reporting():
            threads = self._count_threads()
        parts = _parts(scan, max(1, threads))
        plan = worker.Plan(from_anywhere(given), scan.source.image.whole, scan.grid)
        if len(parts) > 1:
            plan = self._submit(worker.fix_tone, plan, scan.wanted)
        for windows in parts:
            yield Task(
                self._submit(worker.search, plan, windows),
                max(_FEWEST_UNDER_WAY, _TASKS_A_THREAD * threads),
                len(windows) / len(scan.wanted),
            )

    def receive(self, scan: Scan, task: Task) -> list[Sightings]:
        with self._reporting():
            try:
                report: worker.Report = task.future.result()
            except KilledWorker as error:
                raise ImageError(
                    f"{scan.source.image}: every worker that took it died; is memory short?"
                ) from error
            except ImageError as error:
                raise ImageError(f"{error} (on a worker)") from error
        return report.told_to(scan)

    def close(self) -> None:
        if self._client.status == "running":
            self._brief.cancel()  # and with it every task that is left

    def _submit(self, function: Callable[..., object], plan: Any, windows: list[int]) -> Any:
        with self._reporting():
            return self._client.submit(function, self._brief, plan, windows, pure=False)

    def _count_threads(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads

    def _require_same_version(self) -> None:
        """Asks in words that a machine without Aslant understands."""
        ours = version("aslant")
        found = self._client.run(version, "aslant", on_error="return")
        try:
            found["the scheduler"] = self._client.run_on_scheduler(version, "aslant")
        except ImportError as error:
            found["the scheduler"] = error
        for machine, theirs in found.items():
            if theirs != ours and not isinstance(theirs, OSError):  # a worker may die at any time
                has = f"Aslant {theirs}" if isinstance(theirs, str) else "no Aslant"
                raise ClusterError(f"{self._address}: {machine} has {has}; install {ours} there")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                cause = cause_of(error) or type(error).__name__
                raise ClusterError(f"{self._address}: the cluster failed: {cause}") from error
            raise


def _parts(scan: Scan, threads: int) -> list[list[int]]:
    """The wanted windows in runs, each for one task; enough runs for all threads if possible."""
    grid, wanted = scan.grid, scan.wanted
    if scan.source.row_bytes:  # whoever reads one window of such a file decodes the whole row
        units = [list(row) for _, row in groupby(wanted, lambda index: index // len(grid.lefts))]
    else:
        units = [[index] for index in wanted]
    pixels = len(wanted) * grid.width * grid.height
    size = max(1, len(units) // max(threads, math.ceil(pixels / _PIXELS_A_TASK)))
    return [
        [index for unit in units[first : first + size] for index in unit]
        for first in range(0, len(units), size)
    ]
