"""What a format's reader is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from aslant.imagery import Image
from aslant.labels.layout import Layout
from aslant.labels.limits import LONGEST_SIDE
from aslant.labels.pairing import ImageFinder, split_named, stem_of
from aslant.labels.problems import Problem

UNNAMED = "object"  # the class of shapes that were drawn without one


@dataclass
class Reading:
    """The job that a reader is part of."""

    layout: Layout
    finder: ImageFinder
    class_field: str | None = None
    predictions: bool = False  # whether a tool's predictions are wanted in place of its labels
    problems: list[Problem] = field(default_factory=list)

    def image(
        self, reference: str, label_file: Path, size: Sequence[Any] = (0, 0), split: str = ""
    ) -> Image:
        """The image that `label_file` calls `reference`, with the size that it claims for it."""
        path, layout = self.finder.find(reference, label_file), self.layout
        name = stem_of(path.name) if path else unquote(stem_of(reference))
        split = (
            layout.listed.get(str(path))
            or layout.listed.get(name)
            or split_named(split)
            or layout.split_of(label_file)
            or (layout.split_of(path) if path and layout.whole else "")
        )
        width, height = (round(float(side or 0)) for side in size)
        if not (0 <= width <= LONGEST_SIDE and 0 <= height <= LONGEST_SIDE):
            raise ValueError(f"no image is {width:.9g} x {height:.9g} px")
        return Image(name, path, width, height, split=split, label_file=label_file)

    def report(self, kind: str, file: Path, line: int, message: str) -> None:
        self.problems.append(Problem(kind, file, line, message))
