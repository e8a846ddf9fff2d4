"""Text in photographs, all of the class "text".

ICDAR: `x1,y1,...,x4,y4,transcription` or `left, top, right, bottom, "transcription"`, with ### for
text to be ignored. MSRA-TD500: `index difficult left top width height radians`, clockwise about
the centre.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from aslant import geometry
from aslant.arrays import Bools, Floats
from aslant.imagery import Image
from aslant.labels.documents import Document, leading_numbers
from aslant.labels.fields import Fields, batches
from aslant.labels.reader import Reading
from aslant.objects import Objects

_QUOTED = rb'(?:"[-+.\d]+"[,;\t ]*){4}'
_QUOTED_COORDINATES = re.compile(rb"(?:^|(?<=[\r\n\xbf]))%s(?:%s)?" % (_QUOTED, _QUOTED))


def recognise_icdar(document: Document) -> bool:
    named = (
        document.path.name.lower().startswith("gt_")
        and len(leading_numbers([field.strip('"') for field in document.first_row])) >= 4
    )
    return named or b",###" in document.content


def read_icdar(documents: Sequence[Document], reading: Reading) -> Objects:
    images = [reading.image(re.sub("(?i)^gt_", "", d.path.stem), d.path) for d in documents]
    return _read(documents, images, _icdar_rows)


def _icdar_rows(fields: Fields) -> tuple[Floats, Bools]:
    numbers = fields.numbers(fields.first, 8)
    is_box = (fields.counts > 4) & fields.start_with(fields.first + 4, b'"')
    is_box &= ~np.isnan(numbers[:, :4].sum(1))
    fields.require(
        is_box | ((fields.counts >= 8) & ~np.isnan(numbers.sum(1))),
        "eight coordinates and a transcription",
    )
    corners, ends = numbers.reshape(-1, 4, 2), numbers[is_box, :4].reshape(-1, 2, 2)
    corners[is_box] = geometry.bounds_to_corners(np.sort(ends, 1).reshape(-1, 4))
    ids, words = fields.texts(fields.last, fields.last)
    ignored = np.array([word.rstrip('"').endswith("###") for word in words], bool)
    return geometry.untangle(corners), ignored[ids]


def recognise_td500(document: Document) -> bool:
    return len(leading_numbers(document.first_row)) == 7


def read_td500(documents: Sequence[Document], reading: Reading) -> Objects:
    return _read(documents, [reading.image(d.path.stem, d.path) for d in documents], _td500_rows)


def _td500_rows(fields: Fields) -> tuple[Floats, Bools]:
    numbers = fields.numbers(fields.first, 7)
    fields.require(
        (fields.counts == 7) & ~np.isnan(numbers.sum(1)),
        "an index, a difficulty, left, top, width, height and an angle",
    )
    numbers[:, 2:4] += numbers[:, 4:6] / 2
    return geometry.to_corners(numbers[:, 2:]), numbers[:, 1] != 0


def _read(
    documents: Sequence[Document],
    images: Sequence[Image],
    parse: Callable[[Fields], tuple[Floats, Bools]],
) -> Objects:
    parts = []
    for batch in batches(len(documents)):
        contents = [_unquoted(document.content) for document in documents[batch]]
        fields = Fields([document.path for document in documents[batch]], contents)
        corners, difficult = parse(fields)
        columns = {"difficulty": difficult, "image_ids": fields.files, "lines": fields.lines}
        parts.append(Objects.of(corners, 0, ["text"], images[batch], **columns))
    return Objects.join(parts)


def _unquoted(content: bytes) -> bytes:
    """A spreadsheet may quote every cell. A transcription keeps its quotes, which mark it."""
    if b'"' not in content[:16]:
        return content
    return _QUOTED_COORDINATES.sub(lambda match: match[0].replace(b'"', b" "), content)
