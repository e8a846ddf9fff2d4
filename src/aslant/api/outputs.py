"""The files that one detection job leaves, checked before the work so that none is wasted."""

from collections.abc import Sequence
from pathlib import Path

from aslant.api.detections import Detections
from aslant.detection.inputs import list_inputs
from aslant.detection.settings import RANKING_SCORE
from aslant.imagery import Image
from aslant.imagery.headers import describe_all
from aslant.labels.counts import counts_path
from aslant.labels.writing import Output
from aslant.reports.preview import preview_files


class Outputs:
    def __init__(
        self, path: Path, format: str | None, preview: Path | None, with_counts: bool
    ) -> None:
        self._output, self._preview = Output(path, format), preview
        self._counts = counts_path(path) if with_counts else None
        self.default_score = RANKING_SCORE if self._output.writer.for_ranking else None

    def check_before(self, sources: Sequence[Path], other_inputs: Sequence[Path]) -> None:
        """Raises now what writing would raise at the end."""
        inputs = list_inputs(sources)
        others = (
            preview_files([entry.name for entry in inputs], self._preview) if self._preview else []
        )
        others += [self._counts] if self._counts else []
        images = [Image(name, path) for name, path in inputs]
        if self._output.writer.check:  # one that will not open is reported when its turn comes
            images = [image for image in describe_all(images, georeference=True)[0] if image.width]
        self._output.check(images, [*(entry.given for entry in inputs), *other_inputs], others)

    def write(self, found: Detections) -> list[Path]:
        found.save(self._output.target, self._output.format)
        if self._counts:
            found.save_counts(self._counts)
        if self._preview:
            found.save_preview(self._preview)
        return [path for path in (self._output.target, self._counts, self._preview) if path]
