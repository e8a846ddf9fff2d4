"""A loaded model."""

from collections.abc import Sequence
from typing import Any

from aslant.api.detections import Detections, Job
from aslant.card import Card
from aslant.detection.inputs import list_inputs
from aslant.detection.pipeline import Progress, detect_scenes
from aslant.detection.runtime import Runtime, load_runtime
from aslant.detection.settings import OVERLAP, Settings
from aslant.errors import ImageError, warn
from aslant.files import PathLike
from aslant.labels.polygons import Polygons
from aslant.objects import Objects


def load(model: PathLike = "aerial", device: str = "auto") -> "Model":
    """Loads a bundled model by name, a run folder, an .onnx file or a .safetensors file.

    `device` is "cpu", "cuda" or "cuda:N"; "auto" takes CUDA where torch finds it.
    """
    return Model(load_runtime(model, device))


class Model:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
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
        progress: Progress | None = None,
    ) -> Detections:
        """Finds objects in a file, folder, array or open rasterio dataset, or a list of those.

        The options are those of `aslant detect`. `area` and `exclude` also take a GeoDataFrame, or
        shapely geometry in the image's own coordinates. `progress` is called with the share done.

        An image that cannot be read raises `ImageError`. Among several that can, it is warned of
        and listed in the result's `failures`.
        """
        settings = Settings(
            self.card,
            score=score,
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
        outcome = detect_scenes(self._runtime, inputs, settings, mosaic, progress)
        fatal: ImageError | None = None
        if outcome.failures and not outcome.parts:
            fatal = outcome.failures.pop()
        for failure in outcome.failures:
            warn(f"skipped {failure}")
        if fatal:
            raise fatal
        files = [self.path, *outcome.files]
        files += [file for p in (settings.area, settings.exclude) if p for file in p.files]
        job = Job(settings, inputs, files, outcome.failures)
        return Detections(Objects.join(outcome.parts, self.classes), job)
