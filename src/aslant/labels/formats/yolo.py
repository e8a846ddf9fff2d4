"""YOLO text: a class number, then fractions of the image's width and height.

Four fractions are an upright box by its centre and size, eight are the corners of an oriented one,
and six or more are a polygon. Predictions have a score at the end.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aslant import geometry
from aslant.arrays import Floats
from aslant.errors import LabelError, warn
from aslant.files import as_file_name
from aslant.imagery import Image
from aslant.imagery.headers import describe_all
from aslant.labels.destination import Destination
from aslant.labels.documents import Document, leading_numbers
from aslant.labels.fields import Fields, batches
from aslant.labels.limits import MOST_CLASSES
from aslant.labels.outlines import corners_of
from aslant.labels.reader import Reading
from aslant.labels.rows import Numbers, Rows
from aslant.objects import CUT, Objects


def recognise(document: Document) -> bool:
    """Nine numbers count even if they look like pixels: they get an error that says so."""
    numbers = leading_numbers(document.first_row)
    if len(numbers) < max(5, len(document.first_row)):
        return False
    return len(numbers) != 10 or max(map(abs, numbers[1:])) < 3  # or DOTA, with numbered classes


def read(documents: Sequence[Document], reading: Reading) -> Objects:
    images = _sized([reading.image(d.path.stem, d.path) for d in documents], reading)
    parts = [_parse(documents[batch], images[batch], reading) for batch in batches(len(documents))]
    if not any(image.path for image in images):
        raise LabelError(
            f"{documents[0].path}: YOLO labels need their images for the size; see --images"
        )
    classes = max((part.classes for part in parts), key=len)
    backgrounds = Objects.of([], [], classes, _sized(_without_labels(images, reading), reading))
    objects = Objects.join([*parts, backgrounds], classes)
    return objects.of_images([image.width > 0 for image in objects.images])


def _parse(documents: Sequence[Document], images: Sequence[Image], reading: Reading) -> Objects:
    fields = Fields([d.path for d in documents], [d.content for d in documents])
    numbers, scored = fields.values[fields.first], fields.counts % 2 == 0
    points = (fields.counts - 1) // 2
    values = fields.values.copy()
    values[fields.first] = fields.numbers(fields.first + 1, 1)[:, 0]  # leave the class out
    low, high = (extreme.reduceat(values, fields.first) for extreme in (np.minimum, np.maximum))
    # In labels, a sixth number could be an angle as well as a score.
    unclear = scored & (points == 2) & (not reading.predictions)
    fields.require(
        (points >= 2) & ~np.isnan(low) & (numbers >= 0) & (numbers % 1 == 0) & ~unclear,
        "a class number, then 4 numbers for an upright box, 8 for corners, or a polygon's pairs",
    )
    fields.require(
        (low < 1.5) & (high < 8) & (low > -8),  # a long object may reach far out of a tile
        "fractions of the image's size, but these look like pixels (if it is DOTA text with "
        "numbered classes, give --format dota)",
    )
    classes = reading.layout.classes
    fields.require(numbers < len(classes or range(MOST_CLASSES)), "a class number that has a name")
    classes = classes or [str(number) for number in range(int(numbers.max(initial=-1)) + 1)]

    image_ids, corners = fields.files, np.empty((len(points), 4, 2))
    sizes = np.array([(image.width, image.height) for image in images], float)[image_ids]
    for count in np.unique(points).tolist():
        mine = points == count
        fractions = fields.numbers(fields.first[mine] + 1, 2 * count).reshape(-1, count, 2)
        corners[mine] = _corners(fractions * sizes[mine, None])
    scores = np.where(scored, fields.values[fields.last], np.nan)
    columns = {"scores": scores, "image_ids": image_ids, "lines": fields.lines}
    return Objects.of(corners, numbers, classes, images, **columns)


def _corners(outlines: Floats) -> Floats:
    count, points = outlines.shape[:2]
    if points == 2:  # a centre and a size
        return geometry.to_corners(np.c_[outlines.reshape(-1, 4), np.zeros(count)])
    return corners_of(outlines.reshape(-1, 2), np.arange(count) * points, np.full(count, points))


def _without_labels(labelled: Sequence[Image], reading: Reading) -> list[Image]:
    """The images that have no label file, which YOLO takes for background."""
    paired = {image.path for image in labelled}
    folders, images = {path.parent for path in paired if path}, []
    for path in reading.finder.files if reading.layout.whole and not reading.predictions else ():
        if path not in paired and (path.parent in folders or str(path) in reading.layout.listed):
            reading.report(
                "unpaired", path, 0, "has no label file, which in YOLO makes it background"
            )
            images.append(replace(reading.image(str(path), path), label_file=None))
    return images


def _sized(images: Sequence[Image], reading: Reading) -> list[Image]:
    for image in images:
        if image.path is None and image.label_file:
            reading.report(
                "unpaired", image.label_file, 0, "left out: it has no image to give the size"
            )
    sized, failures = describe_all(images, georeference=False)
    for path, cause in failures:
        reading.report("unreadable image", path, 0, f"left out: {cause}")
    return sized


def write(objects: Objects, destination: Destination) -> None:
    import yaml

    if (cut := objects.difficulty == CUT).any():
        warn(
            f"{destination.target}: YOLO cannot ignore an object, "
            f"so {cut.sum():,} cut ones are left out"
        )
        objects = objects[~cut]
    fractions = (objects.corners / objects.image_sizes[:, None]).reshape(-1, 8)
    lines = Rows("%s" + " %s" * 8 + "\n", Numbers(objects.labels), Numbers(fractions, 8))
    folders = {}
    for image, text in lines.by_image(objects):
        folders[image.split or "train"] = folder = f"images/{image.split}".rstrip("/")
        destination.place(image, folder)
        destination.write(f"labels/{image.split}/{as_file_name(image.name)}.txt", [text])
    description = {**dict(sorted(folders.items())), "names": dict(enumerate(objects.classes))}
    destination.write("data.yaml", yaml.safe_dump(description, sort_keys=False, allow_unicode=True))
