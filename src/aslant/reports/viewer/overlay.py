"""One image's detections and labels, as the page draws and describes them."""

from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np

from aslant import geometry
from aslant.evaluation.matching import best_matches
from aslant.evaluation.precision import outcomes
from aslant.imagery import Image
from aslant.objects import Objects

_MATCH_IOU = 0.5
_NEVER_FOUND = -1.0


class Role(IntEnum):
    """The same numbers stand in page/shapes.js."""

    DETECTION = 0  # with no labels to judge it by
    HIT = 1
    FALSE_ALARM = 2
    UNSCORED = 3  # a detection that `evaluate` leaves out
    WANTED = 4  # a label; missed while the lowest score shown is above that of its hit
    DIFFICULT = 5
    LABEL = 6  # with no detections to compare it with


class Overlay:
    """Detections claim labels best first, so verdicts hold wherever the score slider stands."""

    def __init__(self, image: Image, found: Objects | None, truth: Objects | None) -> None:
        parts = [_without_keypoints(part) for part in (found, truth) if part is not None]
        joined = Objects.join(parts)
        area = None if truth is None else truth.images[0].area
        self.objects = replace(
            joined, image_ids=np.zeros_like(joined.image_ids), images=(replace(image, area=area),)
        )
        self.compared = len(parts) == 2
        self.roles = np.full(len(joined), Role.LABEL if found is None else Role.DETECTION)
        self.scores = np.nan_to_num(joined.scores, nan=_NEVER_FOUND)
        self.overlaps = np.full(len(joined), np.nan)
        if found is not None and truth is not None:
            self._judge(len(found), truth.classes)

    def _judge(self, count: int, labelled_classes: tuple[str, ...]) -> None:
        """The first `count` objects are detections, and the rest labels."""
        objects = self.objects
        known = np.isin(objects.classes, labelled_classes)[objects.labels]
        scored = np.flatnonzero((known & objects.in_labelled_area())[:count])
        ranked = scored[np.argsort(-objects.scores[scored], kind="stable")]
        best, overlaps = best_matches(objects[ranked], objects[count:], upright=False)
        best += count
        hits, reaches = outcomes(best, overlaps, _MATCH_IOU)

        self.roles[:count] = Role.UNSCORED
        self.roles[ranked] = Role.FALSE_ALARM
        self.roles[ranked[hits]] = Role.HIT
        self.roles[ranked[reaches][objects.difficult[best[reaches]]]] = Role.UNSCORED
        self.roles[count:] = np.where(objects.difficult[count:], Role.DIFFICULT, Role.WANTED)
        self.scores[count:] = _NEVER_FOUND
        self.scores[best[hits]] = self.scores[ranked[hits]]
        self.overlaps[ranked], self.overlaps[best[hits]] = overlaps, overlaps[hits]

    def table(self, classes: list[str]) -> bytes:
        """A row of float32 an object: eight coordinates, score, class, role, and 1 for a front."""
        objects = self.objects
        numbers = np.array([classes.index(name) for name in objects.classes], np.intp)
        columns = self.scores, numbers[objects.labels], self.roles, np.isfinite(objects.headings)
        return np.column_stack([objects.corners.reshape(-1, 8), *columns]).astype("<f4").tobytes()

    def details(self, row: int) -> dict[str, Any]:
        """What a click shows. Whatever is unknown is left out."""
        one = self.objects[row]
        x, y, length, width, angle = one.boxes[0]
        lon_lat, length_m, width_m, bearing = (column[0] for column in one.measures)
        heading, (lon, lat) = one.headings[0], lon_lat.mean(0)
        from_up = np.degrees(angle if np.isnan(heading) else heading) + 90
        values = {
            "x": x,
            "y": y,
            "length": length,
            "width": width,
            "fromUp": from_up % 360,
            "lengthMetres": length_m,
            "widthMetres": width_m,
            "bearing": bearing,
            "lon": geometry.wrap_angle(lon, 360),
            "lat": lat,
            "iou": self.overlaps[row],
        }
        return {name: float(value) for name, value in values.items() if np.isfinite(value)}


def _without_keypoints(objects: Objects) -> Objects:
    """Labels and detections may differ in how many they have, and then would not join."""
    return replace(objects, keypoints=objects.keypoints[:, :0])
