"""DOTA text: a file an image, a line an object: x1 y1 ... x4 y4 class [difficulty] [score]."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aslant import geometry
from aslant.errors import LabelError
from aslant.files import as_file_name
from aslant.imagery import Image
from aslant.labels.destination import Destination
from aslant.labels.documents import Document, leading_numbers
from aslant.labels.fields import Fields, batches
from aslant.labels.reader import Reading
from aslant.labels.rows import Numbers, Rows, Texts
from aslant.labels.text import one_line
from aslant.objects import Objects

_HEADER = re.compile(r"[A-Za-z][\w ]*:|#")  # imagesource:, gsd:, acquisition dates:


def recognise(document: Document) -> bool:
    row = document.first_row
    return len(row) >= 9 and len(leading_numbers(row)) >= 8


def read(documents: Sequence[Document], reading: Reading) -> Objects:
    images = [reading.image(d.path.stem, d.path) for d in documents]
    parts = [parse(documents[batch], images[batch]) for batch in batches(len(documents))]
    return Objects.join(parts, sorted({name for part in parts for name in part.classes}))


def parse(documents: Sequence[Document], images: Sequence[Image]) -> Objects:
    """Reads documents[i] as the objects of images[i]."""
    fields = Fields([d.path for d in documents], [d.content for d in documents])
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
    flags, last = np.where(flagged, np.abs(values[last]), 0), last - flagged
    numbers = fields.numbers(fields.first, 10)
    too_many = (last > name) & ~np.isnan(numbers[:, 8] + numbers[:, 9])  # as with decimal commas
    fields.require(
        (last >= name) & ~np.isnan(numbers[:, :8].sum(1)) & ~too_many,
        "eight coordinates, a class and perhaps a difficulty",
    )
    if len(numbers) and np.abs(numbers[:, :8]).max() < 2 and (numbers[:, :8] % 1).any():
        fields.require(
            np.zeros(len(numbers), bool), "pixels, but these look like fractions of the image"
        )
    labels, names = fields.texts(name, last)
    classes, renumbering = np.unique(np.array(names, object), return_inverse=True)
    corners = geometry.untangle(numbers[:, :8].reshape(-1, 4, 2))
    return Objects.of(
        corners,
        renumbering[labels],
        classes.tolist(),
        images,
        scores=scores,
        difficulty=flags,
        lines=fields.lines,
        image_ids=fields.files,
    )


def write(objects: Objects, destination: Destination) -> None:
    lines = Rows(
        "%s " * 9 + "%s%s\n",
        Numbers(objects.corners.reshape(-1, 8), 3),
        Texts([one_line(name) for name in objects.classes], objects.labels),
        Numbers(objects.difficulty),
        Rows(" %s", Numbers(objects.scores, 6, fixed=True), where=np.isfinite(objects.scores)),
    )
    folder = "labelTxt" if destination.with_images else ""
    for image, text in lines.by_image(objects):
        destination.place(image, f"./{image.split}/images")
        destination.write(f"./{image.split}/{folder}/{as_file_name(image.name)}.txt", [text])


def holds_only_detections(file: Path) -> bool:
    """Detections are quickly made again, but labels, which have no scores, may be days of work."""
    try:
        return bool(np.isfinite(parse([Document(file)], [Image(file.stem)]).scores).all())
    except LabelError:
        return False
