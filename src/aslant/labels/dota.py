"""DOTA text: a file an image, a line an object: x1 y1 ... x4 y4 class [difficulty] [score]."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aslant import geometry
from aslant.errors import LabelError, OutputError
from aslant.files import as_file_name, atomic
from aslant.imagery import Image
from aslant.labels.fields import Fields
from aslant.labels.text import format_rows, one_line, read_bytes
from aslant.objects import Objects

_HEADER = re.compile(r"[A-Za-z][\w ]*:|#")  # imagesource:, gsd:, acquisition dates:


def read_dota(files: Sequence[Path], images: Sequence[Image]) -> Objects:
    """Reads files[i] as the objects of images[i]. The first edge of each is taken as its front."""
    fields = Fields(files, [read_bytes(path) for path in files])
    header = np.isnan(fields.values[fields.first])
    ids, texts = fields.texts(fields.first[header], fields.last[header])
    header[header] = np.array([bool(_HEADER.match(text)) for text in texts], bool)[ids]
    fields.keep_rows(~header)

    # Peel the score and the flag off the end. A flag is one digit, so "Boeing 737" is all name.
    values, lengths, name = fields.values, fields.ends - fields.starts, fields.first + 8
    last = fields.last
    scored = (last > name) & (lengths[last] > 1) & (values[last] >= 0) & (values[last] <= 1)
    scores, last = np.where(scored, values[last], np.nan), last - scored
    flagged = (last > name) & (lengths[last] == 1 + (values[last] < 0)) & ~np.isnan(values[last])
    difficult, last = flagged & (values[last] != 0), last - flagged
    numbers = fields.numbers(fields.first, 10)
    too_many = (last > name) & ~np.isnan(numbers[:, 8] + numbers[:, 9])  # as with decimal commas
    fields.require(
        (last >= name) & ~np.isnan(numbers[:, :8].sum(1)) & ~too_many,
        "eight coordinates, a class and perhaps a difficulty",
    )
    labels, names = fields.texts(name, last)
    classes, renumbering = np.unique(
        [" ".join(name.split()) for name in names], return_inverse=True
    )
    corners = geometry.untangle(numbers[:, :8].reshape(-1, 4, 2))
    return Objects.of(
        corners,
        renumbering[labels],
        classes.tolist(),
        images,
        scores=scores,
        difficult=difficult,
        headings=geometry.heading_of(corners),
        image_ids=fields.files,
    )


def dota_files(names: Sequence[str], target: Path) -> list[Path]:
    """Where the images of these names go: `target` if it is a .txt file, or else files in it."""
    if target.suffix.lower() != ".txt":
        return [target / f"{as_file_name(name)}.txt" for name in names]
    if len(names) > 1:
        raise OutputError(
            f"{target}: DOTA text takes a file an image; give a folder and --format dota"
        )
    return [target]


def write_dota(objects: Objects, target: Path) -> None:
    names = [one_line(name) for name in objects.classes]
    corners = format_rows(" ".join(["%.2f"] * 8), objects.corners.reshape(-1, 8))
    scores = format_rows(" %.6f", objects.scores[:, None])
    rows = zip(corners, objects.labels.tolist(), objects.difficult.tolist(), scores, strict=True)
    lines = [f"{xy} {names[label]} {hard:d}{score.rstrip()}\n" for xy, label, hard, score in rows]
    with atomic(target) as draft:
        files = dota_files([image.name for image in objects.images], draft)
        for file, (_, mine) in zip(files, objects.rows_by_image(), strict=True):
            file.parent.mkdir(exist_ok=True)
            file.write_text("".join([lines[row] for row in mine]), "utf-8", newline="\n")


def refuse_to_replace_labels(files: Sequence[Path]) -> None:
    """Detections are quickly made again, but labels, which have no scores, may be days of work."""
    for file in filter(Path.is_file, files):
        try:
            is_labels = bool(np.isnan(read_dota([file], [Image(file.stem)]).scores).any())
        except LabelError:
            is_labels = True
        if is_labels:
            raise OutputError(f"{file}: holds something other than detections, so it is left alone")
