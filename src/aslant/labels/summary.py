"""What `inspect` reports."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aslant.arrays import Array
from aslant.labels import checks
from aslant.labels.dataset import Dataset
from aslant.labels.problems import Problem

PERCENTILES = (0, 5, 50, 95, 100)
ANGLE_STEP = 15  # degrees


@dataclass(frozen=True)
class Summary:
    format: str
    images: dict[str, int]  # by split; "all" where there is none
    classes: dict[str, dict[str, int]]  # objects by class, then split
    backgrounds: int  # images without objects
    difficult: int
    with_heading: int
    spreads: dict[str, list[float]]  # the least, 5%, median, 95% and most of each measure
    angles: dict[int, int]  # objects by the long side's angle, in bins centred on these degrees
    problems: list[Problem]

    def to_dict(self) -> dict[str, Any]:
        problems = [vars(problem) | {"file": str(problem.file)} for problem in self.problems]
        return vars(self) | {"problems": problems}


def summarise(dataset: Dataset) -> Summary:
    objects, splits = dataset.objects, dataset.splits
    image_splits = np.array([splits.index(image.split) for image in objects.images])
    counts = np.zeros((len(objects.classes), len(splits)), int)
    np.add.at(counts, (objects.labels, image_splits[objects.image_ids]), 1)
    names = [split or ("all" if len(splits) == 1 else "no split") for split in splits]
    _, _, length, width, angle = objects.boxes[objects.boxes[:, 3] > checks.NO_AREA].T
    sizes = np.array([(i.width, i.height) for i in objects.images if i.width], float).reshape(-1, 2)
    measures: dict[str, Array] = {
        "length (px)": length,
        "width (px)": width,
        "aspect ratio": length / width,
        "objects an image": np.bincount(objects.image_ids, minlength=len(objects.images)),
        "image width (px)": sizes[:, 0],
        "image height (px)": sizes[:, 1],
    }
    bins = 180 // ANGLE_STEP
    angles = np.bincount(
        np.round((np.degrees(angle) + 90) / ANGLE_STEP).astype(int) % bins, minlength=bins
    )
    found = (
        checks.shape_problems,
        checks.duplicates,
        checks.similar_class_names,
        checks.images_in_two_splits,
    )
    return Summary(
        dataset.format,
        dict(zip(names, np.bincount(image_splits).tolist(), strict=True)),
        {
            name: dict(zip(names, row, strict=True))
            for name, row in zip(objects.classes, counts.tolist(), strict=True)
        },
        int((measures["objects an image"] == 0).sum()),
        int(objects.difficult.sum()),
        int(np.isfinite(objects.headings).sum()),
        {
            name: np.percentile(v, PERCENTILES).round(2).tolist()
            for name, v in measures.items()
            if len(v)
        },
        dict(zip(range(-90, 90, ANGLE_STEP), angles.tolist(), strict=True)),
        [*dataset.problems, *(problem for check in found for problem in check(objects))],
    )
