"""A loaded model."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aslant.api.detections import Detections, Job
from aslant.api.outputs import Outputs
from aslant.card import Card
from aslant.detection.crew import Crew
from aslant.detection.inputs import list_inputs
from aslant.detection.journal import Journal
from aslant.detection.model_files import ModelFile, load_runtime
from aslant.detection.pipeline import Outcome, Progress, detect_scenes
from aslant.detection.runtime import Runtime
from aslant.detection.settings import OVERLAP, Settings
from aslant.detection.stamps import job_digest
from aslant.errors import ClusterError, OptionError, warn
from aslant.files import PathLike, check_targets
from aslant.labels.polygons import Polygons
from aslant.objects import Objects


def load(model: PathLike = "aerial", device: str = "auto") -> "Model":
    """Loads a bundled model by name, a run folder, an .onnx file or a .safetensors file.

    `device` is "cpu", "cuda" or "cuda:N"; "auto" takes CUDA where torch finds it.
    """
    runtime = load_runtime(model, device)
    return Model(runtime, ModelFile.of(runtime))


class Model:
    def __init__(self, runtime: Runtime, file: ModelFile | None = None) -> None:
        self._runtime, self._file = runtime, file
        self.card: Card = runtime.card
        self.classes, self.device, self.path = self.card.classes, runtime.device, runtime.path

    def __repr__(self) -> str:
        return f"<Model {self.card.name}: {len(self.classes)} classes, on {self.device}>"

    def detect(
        self,
        source: Any,
        *,
        score: float | None = None,
        classes: Sequence[str] | None = None,
        area: Any = None,
        exclude: Any = None,
        mosaic: bool = False,
        bands: Sequence[int] | None = None,
        nodata: float | None = None,
        scale: float | None = None,
        window: int | None = None,
        overlap: int = OVERLAP,
        output: PathLike | None = None,
        format: str | None = None,
        preview: PathLike | None = None,
        crops: PathLike | None = None,
        journal: PathLike | None = None,
        fresh: bool = False,
        cluster: Any = None,
        progress: Progress | None = None,
    ) -> Detections:
        """Finds objects in a file, folder, array or open rasterio dataset, or a list of those.

        The options are those of `aslant detect`. `area` and `exclude` also take a GeoDataFrame, or
        shapely geometry in the image's own coordinates. `progress` is called with the share done.
        `cluster` also takes a Dask client or cluster. Nothing is written without an `output` or
        a `journal`; with either, a second call skips the scenes that the first one finished.

        An image that cannot be read raises `ImageError`. Among several that can, it is warned of
        and listed in the result's `failures`.
        """
        if output is None and (format or preview or crops):
            raise OptionError("a format, a preview or crops need an output")
        counts = area is not None
        outputs = None if output is None else Outputs(output, format, preview, crops, counts)
        settings = Settings(
            self.card,
            score=outputs.default_score if outputs and score is None else score,
            classes=[classes] if isinstance(classes, str) else classes,
            bands=bands,
            nodata=nodata,
            scale=scale,
            window=window,
            overlap=overlap,
            area=None if area is None else Polygons.of(area),
            exclude=None if exclude is None else Polygons.of(exclude),
        )
        inputs = list_inputs(source)
        polygon_files = [file for p in (settings.area, settings.exclude) if p for file in p.files]
        others = [self.path, *polygon_files]
        kept_at = None if journal is None else Path(journal)
        if outputs:
            outputs.check_before(inputs, others, kept_at)
            kept_at = kept_at or outputs.default_journal()
        elif kept_at:
            check_targets([kept_at], [*(x for _, x in inputs if isinstance(x, Path)), *others])

        with self._journal(kept_at, settings, mosaic, fresh) as kept:
            if outputs and kept and kept.locked:
                outputs.discard_drafts(inputs)
            with self._workers(cluster, settings) as workers:
                outcome = detect_scenes(
                    self._runtime, inputs, settings, mosaic, progress, kept, workers
                )
            if kept and kept.recalled:
                warn(
                    f"{kept.path}: {kept.recalled:,} of the scenes were done already "
                    "(--fresh searches them again)"
                )
            _report_failures(outcome)
            files = [*others, *outcome.files]
            job = Job(settings, inputs, files, outcome.failures)
            found = Detections(Objects.join(outcome.parts, self.classes), job)
            if outputs:
                outputs.write(found)
            if kept and journal is None and len(inputs) == 1:
                kept.remove()  # the output holds all that it does
            elif kept:
                kept.forget_other_jobs()
        return found

    def _journal(
        self, path: Path | None, settings: Settings, mosaic: bool, fresh: bool
    ) -> AbstractContextManager[Journal | None]:
        if path is None:
            return nullcontext()
        return closing(Journal(path, job_digest(self._stored(), settings, mosaic), fresh))

    def _workers(self, cluster: Any, settings: Settings) -> AbstractContextManager[Crew | None]:
        if cluster is None:
            return nullcontext()
        if not find_spec("distributed"):
            raise ClusterError(f"{cluster}: needs Dask; install Aslant's [cluster] extra")
        from aslant.detection.cluster import connect

        return connect(cluster, self._stored(), settings)

    def _stored(self) -> ModelFile:
        if self._file is None:
            raise OptionError("an output, a journal or a cluster needs a model from aslant.load")
        return self._file


def _report_failures(outcome: Outcome) -> None:
    """Warns of each; but if nothing could be read, the last is raised."""
    fatal = outcome.failures.pop() if outcome.failures and not outcome.parts else None
    for failure in outcome.failures:
        warn(f"skipped {failure}")
    if fatal:
        raise fatal
