"""Many scenes through one model, with reading, inference and merging overlapped."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from aslant.detection.crew import Crew, Task, Threads
from aslant.detection.inputs import Input, as_mosaics, is_on_file
from aslant.detection.journal import Journal, SceneResult
from aslant.detection.merging import Sightings
from aslant.detection.runtime import Runtime
from aslant.detection.scan import Scan
from aslant.detection.settings import Settings
from aslant.detection.stamps import Stamp, stamp_of
from aslant.errors import ImageError, warn
from aslant.geometry import nms
from aslant.imagery import Source, gdal_settings, open_source
from aslant.objects import Objects

Progress = Callable[[float], None]  # called with the share of the job that is done


@dataclass
class Outcome:
    parts: list[Objects] = field(default_factory=list)  # one for each scene that could be read
    failures: list[ImageError] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # everything that was read


def detect_scenes(
    runtime: Runtime,
    inputs: list[Input],
    settings: Settings,
    mosaic: bool = False,
    progress: Progress | None = None,
    journal: Journal | None = None,
    cluster: Crew | None = None,
) -> Outcome:
    """An image that cannot be read becomes a failure in the outcome, and the rest are done."""
    outcome = Outcome()
    with gdal_settings():
        if mosaic:
            inputs, outcome.failures = as_mosaics(inputs, settings.reading)
        with closing(Threads(runtime, settings, alone=len(inputs) == 1)) as threads:
            pipeline = _Pipeline(inputs, settings, threads, cluster, journal, progress)
            scenes = pipeline.run()
    notes: dict[str, list[str]] = {}  # the scenes that each applies to
    for scene in scenes:
        outcome.files += scene.files
        if isinstance(scene.result, ImageError):
            outcome.failures.append(scene.result)
        elif scene.result:
            outcome.parts.append(scene.result.objects)
            for note in (*scene.result.notes, *scene.notes):
                notes.setdefault(note, []).append(scene.name)
    for note, names in notes.items():
        others = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        warn(f"{names[0]}{others}: {note}")
    searched = any(isinstance(s.result, SceneResult) and s.result.windows for s in scenes)
    if settings.area and outcome.parts and not searched:
        warn(f"{settings.area.name}: leaves no part of the images to search; is its CRS right?")
    return outcome


@dataclass
class _Scene:
    name: str
    files: tuple[Path, ...] = ()
    notes: list[str] = field(default_factory=list)  # on how it was handled, not on its content
    result: SceneResult | ImageError | None = None


@dataclass
class _Search:
    """A scene from its first task to its last."""

    scene: _Scene
    scan: Scan
    crew: Crew
    stamp: Stamp | None
    looks: dict[int, list[Sightings]] = field(default_factory=dict)  # by the number of the task
    awaited: int = 1  # tasks under way, and one for as long as more may be started
    share_done: float = 0.0


class _Pipeline:
    """The calling thread opens, merges and records scenes; a crew does what lies between."""

    def __init__(
        self,
        inputs: list[Input],
        settings: Settings,
        threads: Crew,
        cluster: Crew | None,
        journal: Journal | None,
        progress: Progress | None,
    ) -> None:
        self._inputs, self._settings, self._journal = inputs, settings, journal
        self._threads, self._cluster = threads, cluster
        self._progress = progress or (lambda _: None)
        self._arrivals: SimpleQueue[tuple[_Search, int, Task]] = SimpleQueue()
        self._under_way = 0
        self._scenes_done = 0.0

    def run(self) -> list[_Scene]:
        scenes = [_Scene(name) for name, _ in self._inputs]
        for scene, entry in zip(scenes, self._inputs, strict=True):
            try:
                with closing(
                    open_source(entry.given, entry.name, self._settings.reading)
                ) as source:
                    scene.name, scene.files = str(source.image), source.files
                    self._begin(scene, entry, source)
            except ImageError as error:
                scene.result = error
                self._count(1)
            if scene is scenes[0]:
                nms([0, 0, 1, 1, 0], [1], 1)  # loads its kernels while the model is compiled
            self._collect()
        self._collect(until_below=1)
        self._progress(1.0)
        return scenes

    def _begin(self, scene: _Scene, entry: Input, source: Source) -> None:
        on_file, stamp = is_on_file(entry.given), None
        if self._journal and on_file:
            stamp = stamp_of(source.files)
            scene.result = stamp and self._journal.recall(stamp, source)
            if scene.result:
                self._count(1)
                return
        if self._journal and not stamp and len(self._inputs) > 1:
            scene.notes.append("a change to it would not show, so a rerun will search it again")
        if self._cluster and not on_file:
            scene.notes.append("workers cannot open it, so it was searched in this process")
        crew = self._cluster if self._cluster and on_file else self._threads
        search = _Search(scene, Scan(source, self._settings), crew, stamp)

        def advance(share: float) -> None:
            self._advance(search, share)
            self._collect()  # or finished scenes would wait, unrecorded, behind a huge one

        try:
            with closing(crew.start(search.scan, entry.given, advance)) as tasks:
                for number, task in enumerate(tasks):
                    search.awaited += 1
                    self._under_way += 1
                    task.future.add_done_callback(partial(self._arrive, [(search, number, task)]))
                    self._collect(until_below=task.at_once)
                    if scene.result:  # it has failed
                        break
        except ImageError as error:
            scene.result = error
        self._release(search)

    def _arrive(self, parcel: list[tuple[_Search, int, Task]], _: object) -> None:
        # Emptying the parcel breaks the cycle from a future through its callback to itself.
        self._arrivals.put(parcel.pop())

    def _collect(self, until_below: float = float("inf")) -> None:
        """Takes in the tasks that are done, and waits while too many are under way."""
        while self._under_way >= until_below or not self._arrivals.empty():
            search, number, task = self._arrivals.get()
            self._under_way -= 1
            try:
                search.looks[number] = search.crew.receive(search.scan, task)
            except ImageError as error:  # anything else, as from the model, stops the job now
                search.scene.result = search.scene.result or error
            if task.share:
                self._advance(search, task.share)
            self._release(search)

    def _release(self, search: _Search) -> None:
        search.awaited -= 1
        if search.awaited:
            return
        scene, scan = search.scene, search.scan
        if scene.result is None:
            # In the order of the windows, so that the result does not depend on who was faster.
            looks = [look for _, part in sorted(search.looks.items()) for look in part]
            scene.result = SceneResult(scan.finish(looks), list(scan.notes()), len(scan.wanted))
            if self._journal and search.stamp:
                self._journal.record(search.stamp, scene.result)
        self._advance(search, max(0, 1 - search.share_done))

    def _advance(self, search: _Search, share: float) -> None:
        search.share_done += share
        self._count(share)

    def _count(self, scenes: float) -> None:
        self._scenes_done += scenes
        self._progress(min(self._scenes_done / len(self._inputs), 1.0))
