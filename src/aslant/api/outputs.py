"""The files that one detection job leaves, checked before the work so that none is wasted."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from aslant.api.detections import Detections
from aslant.detection.inputs import list_inputs
from aslant.detection.settings import RANKING_SCORE
from aslant.errors import ImageError
from aslant.files import check_targets
from aslant.imagery import gdal_settings
from aslant.imagery.opening import describe
from aslant.labels.counts import counts_path
from aslant.labels.writing import writer_for
from aslant.reports.preview import preview_files


class Outputs:
    def __init__(
        self, path: Path, format: str | None, preview: Path | None, with_counts: bool
    ) -> None:
        self._path, self._format, self._preview = path, format, preview
        self._writer = writer_for(path, format)
        self._counts = counts_path(path) if with_counts else None
        self.default_score = RANKING_SCORE if self._writer.for_ranking else None

    def check_before(self, sources: Sequence[Path], other_inputs: Sequence[Path]) -> None:
        """Raises now what writing would raise at the end."""
        inputs = list_inputs(sources)
        names = [entry.name for entry in inputs]
        targets = self._writer.files(names, self._path)
        targets += preview_files(names, self._preview) if self._preview else []
        targets += [self._counts] if self._counts else []
        check_targets(targets, [*(entry.given for entry in inputs), *other_inputs])
        if self._writer.check:
            images = []
            with gdal_settings():
                for name, path in inputs:
                    with suppress(ImageError):  # reported when its turn comes
                        images.append(describe(path, name).image)
            self._writer.check(images)

    def write(self, found: Detections) -> list[Path]:
        found.save(self._path, self._format)
        if self._counts:
            found.save_counts(self._counts)
        if self._preview:
            found.save_preview(self._preview)
        return [path for path in (self._path, self._counts, self._preview) if path]
