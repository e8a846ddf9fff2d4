"""What runs on workers that read for themselves: those of a cluster, or a GPU's threads."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from aslant.detection.grid import Grid
from aslant.detection.merging import Sightings
from aslant.detection.model_files import ModelFile, load_runtime
from aslant.detection.runtime import Infer, Runtime
from aslant.detection.scan import Scan
from aslant.detection.settings import Settings
from aslant.errors import AslantError, ImageError
from aslant.imagery import Tone, Window, gdal_settings, open_source

_loading = Lock()


@dataclass(frozen=True)
class Brief:
    """What all the tasks of a job share. Polygons stay behind: plans say where to look."""

    model: ModelFile
    settings: Settings


@dataclass(frozen=True)
class Plan:
    """How one scene is to be searched."""

    given: Any  # a path or a mosaic of files
    whole: Window
    grid: Grid
    tone: Tone | None = None  # None to measure it on the task's own windows


@dataclass(frozen=True)
class Report:
    looks: list[Sightings]
    tone: Tone
    brightness: list[tuple[float, int]]

    def told_to(self, scan: Scan) -> list[Sightings]:
        """Gives the scene's own scan what it needs for its notes, and returns the looks."""
        scan.scene.tone = self.tone
        scan.brightness += self.brightness
        return self.looks


def hold(brief: Brief) -> Brief:
    """As a task's result, and unlike scattered data, the brief is made anew if its holders die."""
    return brief


@contextmanager
def _errors_that_travel() -> Iterator[None]:
    """GDAL's errors cannot be pickled, and Dask would send one that they caused as mere text."""
    try:
        yield
    except AslantError as error:
        error.__cause__ = error.__context__ = None
        raise


@_errors_that_travel()
def fix_tone(brief: Brief, plan: Plan, windows: list[int]) -> Plan:
    """One tone for all the tasks of a scene."""
    with _scanning(brief.settings, plan, windows) as scan:
        scan.scene.measure_tone([plan.grid[index] for index in windows])
        return replace(plan, tone=scan.scene.tone)


@_errors_that_travel()
def search(brief: Brief, plan: Plan, windows: list[int]) -> Report:
    with _loading:
        runtime = _runtime(brief.model)
        infer, _ = runtime.prepare(plan.grid.height, plan.grid.width, len(windows), alone=False)
    return read_and_look(brief.settings, plan, windows, infer)


def read_and_look(settings: Settings, plan: Plan, windows: list[int], infer: Infer) -> Report:
    with _scanning(settings, plan, windows) as scan:
        looks = [scan.look(infer, *fetched) for fetched in scan.fetch(lambda: None, plan.tone)]
        return Report(looks, scan.scene.tone, scan.brightness)


@contextmanager
def _scanning(settings: Settings, plan: Plan, windows: list[int]) -> Iterator[Scan]:
    # The cache's size is the whole process's, and each task frees its part as it closes its file.
    with (
        gdal_settings(None),
        closing(open_source(copy(plan.given), "", settings.reading)) as source,
    ):
        if source.image.whole != plan.whole:
            raise ImageError(f"{source.image}: is not the image that the job was given")
        scan = Scan(source, settings)
        scan.grid, scan.wanted = plan.grid, windows
        yield scan


@lru_cache(2)
def _runtime(model: ModelFile) -> Runtime:
    with tempfile.TemporaryDirectory(prefix="aslant-", ignore_cleanup_errors=True) as folder:
        file = Path(folder, model.path.name)
        file.write_bytes(model.content)
        runtime = load_runtime(file, model.device)
    runtime.path = model.path  # for its errors
    return runtime
