"""Writing objects in any format: the checks before, the atomic write, and word of what is lost."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from aslant.errors import OutputError, warn
from aslant.files import as_file_name, atomic, check_targets
from aslant.imagery import Image
from aslant.labels.catalogue import WRITER_ALIASES, WRITERS, Writer
from aslant.labels.destination import Destination
from aslant.objects import CUT, Objects


class Output:
    """A target and its format: the named one, or the one that the suffix stands for."""

    def __init__(self, target: Path, name: str | None) -> None:
        self.target = target
        self.format = _format_for(target, name)
        self.writer: Writer = WRITERS[self.format]
        self.single = not self.writer.folder or target.suffix.lower() in self.writer.files

    def check(
        self, images: Sequence[Image], inputs: Iterable[Path], others: Sequence[Path] = ()
    ) -> None:
        """Raises what writing would. `others` are the job's other outputs."""
        if self.writer.check:
            self.writer.check(images)
        if self.single and self.writer.file_an_image and len(images) > 1:
            raise OutputError(
                f"{self.target}: {self.format} takes a file an image, so give a folder"
            )
        check_targets([self.target, *others], inputs)
        if self.single and self.target.is_dir():
            raise OutputError(f"{self.target}: is a folder")
        if self.single:
            self._check_replacing(self.target)
        elif self.writer.file_an_image and self.target.is_dir():
            for image in images:
                self._check_replacing(
                    self.target / (as_file_name(image.name) + self.writer.files[0])
                )

    def _check_replacing(self, file: Path) -> None:
        if file.is_file() and not self.writer.replaces(file):
            raise OutputError(f"{file}: exists and may hold labels, so it is left alone")

    @contextmanager
    def drafting(self, with_images: bool = False) -> Iterator[Destination]:
        """What is written to the destination reaches the target only if all of it can."""
        with atomic(self.target) as draft:
            if not self.single:
                draft.mkdir()
            yield Destination(self.target, draft, self.single, with_images and not self.single)
            for file in draft.rglob("*") if self.target.is_dir() else ():
                self._check_replacing(self.target / file.relative_to(draft))

    def write(self, objects: Objects, destination: Destination) -> None:
        for image in objects.images if self.writer.needs_sizes else ():
            if not (image.width and image.height):
                raise OutputError(
                    f"{image.label_file or image}: {self.format} needs the size of "
                    f"the image {image.name!r}; see --images"
                )
        folders = {image.path.absolute().parent for image in objects.images if image.path}
        root = Path(os.path.commonpath(folders)) if folders else None
        self.writer.write(objects, replace(destination, image_root=root))
        for loss in _losses(objects, self.writer.lacks):
            warn(f"{self.target}: {self.format} {loss}")

    def save(self, objects: Objects, inputs: Iterable[Path] = ()) -> None:
        self.check(objects.images, inputs)
        with self.drafting() as destination:
            self.write(objects, destination)


def _format_for(target: Path, name: str | None) -> str:
    if name is not None:
        if (name := WRITER_ALIASES.get(name, name)) not in WRITERS:
            raise OutputError(
                f"{target}: unknown format {name!r}; choose from {', '.join(WRITERS)}"
            )
        if name == "shp" and target.suffix.lower() != ".shp":
            raise OutputError(f"{target}: a Shapefile's name must end in .shp")
        return name
    suffixes = {suffix: name for name, writer in WRITERS.items() for suffix in writer.chosen_by}
    if target.suffix.lower() not in suffixes:
        raise OutputError(
            f"{target}: unknown suffix; use one of {' '.join(suffixes)}, "
            f"or name a format ({', '.join(WRITERS)})"
        )
    return suffixes[target.suffix.lower()]


def _losses(objects: Objects, lacks: Sequence[str]) -> Iterator[str]:
    labelled = not objects.are_detections and len(objects) > 0
    empty = len(objects.images) - len(np.unique(objects.image_ids))
    losses = {
        "keypoints": (
            np.isfinite(objects.keypoints).any((1, 2)).sum(),
            "cannot hold the keypoints of {} objects",
        ),
        "difficulty": (
            (objects.difficult & (objects.difficulty != CUT)).sum(),
            "cannot mark {} objects as difficult",
        ),
        "scores": (
            np.isfinite(objects.scores).sum(),
            "labels cannot hold the scores of {} objects",
        ),
        "front": (
            labelled * np.isfinite(objects.headings).sum(),
            "keeps the heading of {} objects only as the order of their corners; "
            "read it with --heading",
        ),
        "backgrounds": (labelled * empty, "cannot list the {} images that have no objects"),
        "splits": (
            sum(bool(image.split) for image in objects.images),
            "cannot hold the split of {} images",
        ),
    }
    for name in lacks:
        count, message = losses[name]
        if count:
            yield message.format(f"{count:,}")
