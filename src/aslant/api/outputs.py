"""The files that one detection job leaves, checked before the work so that none is wasted."""

from collections.abc import Sequence
from pathlib import Path

from aslant.api.detections import Detections
from aslant.detection.inputs import Input
from aslant.detection.settings import RANKING_SCORE
from aslant.files import PathLike, discard_drafts
from aslant.imagery import Image
from aslant.imagery.headers import describe_all
from aslant.labels.counts import counts_path
from aslant.labels.writing import Output
from aslant.reports.crops import check_crops_folder
from aslant.reports.preview import preview_files


class Outputs:
    def __init__(
        self,
        path: PathLike,
        format: str | None,
        preview: PathLike | None,
        crops: PathLike | None,
        with_counts: bool,
    ) -> None:
        self._output = Output(Path(path), format)
        self._preview = None if preview is None else Path(preview)
        self._counts = counts_path(Path(path)) if with_counts else None
        self._crops = None if crops is None else Path(crops)
        paths = self._output.target, self._counts, self._preview, self._crops
        self.paths = [path for path in paths if path]
        self.default_score = RANKING_SCORE if self._output.writer.for_ranking else None

    def default_journal(self) -> Path:
        """Beside the output; or inside a folder that exists, as that may be all that is mounted."""
        target = self._output.target.resolve()
        beside = target.parent / f".{target.name[:100]}.journal"
        return target / ".aslant.journal" if target.is_dir() and not beside.exists() else beside

    def check_before(
        self, inputs: Sequence[Input], other_inputs: Sequence[Path], journal: Path | None
    ) -> None:
        """Raises now what writing would raise at the end."""
        files = {name: given for name, given in inputs if isinstance(given, Path)}
        images = [Image(name, path) for name, path in files.items()]
        if self._output.writer.check:  # one that will not open is reported when its turn comes
            images = [image for image in describe_all(images, georeference=True)[0] if image.width]
        others = self._others(inputs) + ([journal] if journal else [])
        if self._crops:
            check_crops_folder(self._crops)
        self._output.check(images, [*files.values(), *other_inputs], others)

    def discard_drafts(self, inputs: Sequence[Input]) -> None:
        """Clears away what a run that was killed while it wrote has left."""
        discard_drafts([self._output.target, *self._others(inputs)])

    def write(self, found: Detections) -> None:
        if self._crops:  # first, since the other outputs may go into its folder
            found.save_crops(self._crops)
        found.save(self._output.target, self._output.format)
        if self._counts:
            found.save_counts(self._counts)
        if self._preview:
            found.save_preview(self._preview)

    def _others(self, inputs: Sequence[Input]) -> list[Path]:
        names = [entry.name for entry in inputs]
        previews = preview_files(names, self._preview) if self._preview else []
        return [*previews, *filter(None, (self._counts, self._crops))]
