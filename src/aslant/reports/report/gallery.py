"""Pictures of a model's worst misses and false alarms."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from aslant.arrays import Ints
from aslant.errors import ImageError, warn
from aslant.evaluation.mistakes import NEAR, NOBODY, Mistakes
from aslant.imagery import ReadOptions, Source, gdal_settings, open_source
from aslant.objects import Objects, group_rows
from aslant.reports.pictures import picture_round

_SIDE = 224  # px of a picture
_CONTEXT, _NARROWEST = 2.2, 80  # a picture spans this many times its object, or this many px
_MOST = 12  # pictures in a gallery
_CANDIDATES = 200  # of each class
_NEIGHBOURS = 60  # outlines of each kind in a picture


@dataclass
class Exhibit:
    kind: str  # "label" or "found", which is its style on the page too
    subject: Objects  # the one label or prediction
    reason: str
    picture: str = ""  # JPEG, in base 64
    size: tuple[int, int] = (_SIDE, _SIDE)
    outlines: Sequence[tuple[str, str]] = ()  # each a style and its points

    @property
    def title(self) -> str:
        name, score = self.subject.names[0], self.subject.scores[0]
        return f"{name} {score:.2f}" if self.kind == "found" else name

    @property
    def place(self) -> str:
        x, y = self.subject.centres[0]
        image = self.subject.images[self.subject.image_ids[0]]
        return f"{image.name} ({x:.0f},\N{NO-BREAK SPACE}{y:.0f})"


def galleries(mistakes: Mistakes, reading: ReadOptions) -> tuple[list[Exhibit], list[Exhibit]]:
    """Misses and false alarms, of those whose images can be read."""
    truth, alarms = mistakes.truth, mistakes.found[mistakes.false_alarms]
    faint = mistakes.finders_at(0.5, any_score=True)[mistakes.misses]
    missed, scores = truth[mistakes.misses], np.append(mistakes.found.scores, 0)[faint]
    order = np.lexsort((-missed.boxes[:, 2] * missed.boxes[:, 3], scores))
    misses = [
        Exhibit("label", missed[row], _why_missed(mistakes, mistakes.misses[row], faint[row]))
        for row in _varied(missed, order)
    ]
    false = [
        Exhibit("found", alarms[row], _why_false(mistakes, row))
        for row in _varied(alarms, np.arange(len(alarms)))
    ]
    _photograph(misses + false, mistakes, reading)
    return [e for e in misses if e.picture], [e for e in false if e.picture]


def _varied(objects: Objects, worst_first: Ints) -> list[int]:
    """Classes take turns, the most mistaken first, and no image gives more than its share."""
    present = np.array([image.path is not None for image in objects.images])
    rows = worst_first[present[objects.image_ids[worst_first]]]
    queues = sorted(group_rows(objects.labels[rows], len(objects.classes)), key=len, reverse=True)
    share = -(-_MOST // max(1, len(np.unique(objects.image_ids[rows]))))
    chosen: list[int] = []
    shown: Counter[int] = Counter()
    for turn in zip_longest(*(rows[queue[:_CANDIDATES]].tolist() for queue in queues)):
        for row in turn:
            if row is not None and shown[objects.image_ids[row]] < share:
                shown[objects.image_ids[row]] += 1
                chosen.append(row)
    return chosen[:_MOST]


def _why_missed(mistakes: Mistakes, label: int, faint: int) -> str:
    found = mistakes.found
    if (row := mistakes.mistakers[label]) != NOBODY:
        return f"Taken for {found.classes[found.labels[row]]}"
    if (row := mistakes.tries[label]) != NOBODY:
        return f"Poor fit: IoU {mistakes.matches.iou[row]:.2f}"
    return "Not found" if faint == NOBODY else f"Scored only {found.scores[faint]:.2f}"


def _why_false(mistakes: Mistakes, number: int) -> str:
    row, (under, iou) = mistakes.false_alarms[number], mistakes.beneath
    own = mistakes.matches.iou[row]
    if own > 0.5:
        return "Duplicate"
    if iou[number] > 0.5:
        return f"Labelled {mistakes.truth.classes[mistakes.truth.labels[under[number]]]}"
    return f"Poor fit: IoU {own:.2f}" if own > NEAR else "No such label here"


def _photograph(exhibits: list[Exhibit], mistakes: Mistakes, reading: ReadOptions) -> None:
    """Opens each image once and reads it downwards, as PNG and JPEG can only be decoded."""
    by_image: dict[int, list[Exhibit]] = {}
    for exhibit in sorted(exhibits, key=lambda exhibit: exhibit.subject.centres[0, 1]):
        by_image.setdefault(exhibit.subject.image_ids[0], []).append(exhibit)
    found, truth = mistakes.found, mistakes.truth
    with gdal_settings():
        for number, wanted in by_image.items():
            image, here = truth.images[number], found.image_ids == number
            sides = truth[truth.image_ids == number], found[here & mistakes.reported]
            try:
                with closing(open_source(image.path, image.name, reading)) as source:
                    for exhibit in wanted:
                        _frame(exhibit, source, *sides)
            except ImageError as error:
                warn(f"left out of the report's pictures: {error}")


def _frame(exhibit: Exhibit, source: Source, labels: Objects, found: Objects) -> None:
    centre, length = exhibit.subject.centres[0], exhibit.subject.boxes[0, 2]
    if (centre < 0).any() or (centre > (source.image.width, source.image.height)).any():
        return
    span = max(_CONTEXT * length, _NARROWEST)
    picture, moved = picture_round(source, centre, span, _SIDE)
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    exhibit.picture, exhibit.size = base64.b64encode(jpeg.getvalue()).decode(), picture.size

    def outlines(objects: Objects, style: str) -> list[tuple[str, str]]:
        distances = np.linalg.norm(objects.centres - centre, axis=1)
        nearest = np.argsort(distances)[: min(_NEIGHBOURS, (distances < span).sum())]
        corners = moved(objects.corners[nearest])
        return [(style, " ".join(f"{value:.1f}" for value in quad.flat)) for quad in corners]

    subject = outlines(exhibit.subject, f"{exhibit.kind} subject")
    exhibit.outlines = outlines(labels, "label") + outlines(found, "found") + subject
