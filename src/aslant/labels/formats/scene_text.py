"""Text in photographs, all of the class "text".

ICDAR: `x1,y1,...,x4,y4,transcription` or `left, top, right, bottom, "transcription"`, with ### for
text to be ignored. MSRA-TD500: `index difficult left top width height radians`, clockwise about
the centre.
"""

import re
from collections.abc import Sequence

from aslant.labels.documents import Document, leading_numbers
from aslant.labels.reader import Collector, Reading, rectangle, upright
from aslant.objects import Objects

_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")


def recognise_icdar(document: Document) -> bool:
    named = (
        document.path.name.lower().startswith("gt_")
        and len(leading_numbers(document.first_row)) >= 4
    )
    return named or b",###" in document.content


def read_icdar(documents: Sequence[Document], reading: Reading) -> Objects:
    found = Collector(reading)
    for document in documents:
        with found.inside(document.path):
            image = found.image(re.sub("(?i)^gt_", "", document.path.stem))
            for found.line, line in enumerate(document.text.splitlines(), 1):
                if not (line := line.strip(" \t,;")):
                    continue
                fields = _SEPARATOR.split(line, 8)
                if len(fields) > 4 and fields[4].startswith('"'):
                    points = upright(*fields[:4])
                elif len(leading_numbers(fields)) >= 8:
                    points = list(zip(fields[:8:2], fields[1:8:2], strict=True))
                else:
                    raise ValueError("expected eight coordinates and a transcription")
                found.add(image, "text", points, line.rstrip('"').endswith("###"))
    return found.finish()


def recognise_td500(document: Document) -> bool:
    return len(leading_numbers(document.first_row)) == 7


def read_td500(documents: Sequence[Document], reading: Reading) -> Objects:
    found = Collector(reading)
    for document in documents:
        with found.inside(document.path):
            image = found.image(document.path.stem)
            for found.line, line in enumerate(document.text.splitlines(), 1):
                if line.strip():
                    _, hard, left, top, width, height, angle = map(
                        float, _SEPARATOR.split(line.strip())
                    )
                    points = rectangle(left + width / 2, top + height / 2, width, height, angle)
                    found.add(image, "text", points, hard)
    return found.finish()
