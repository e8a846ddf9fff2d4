"""Labels as they were read, with what is known of their images."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aslant.errors import LabelError
from aslant.imagery.headers import describe_all
from aslant.imagery.orientation import points_as_shown
from aslant.labels.catalogue import READERS
from aslant.labels.manifest import Manifest
from aslant.labels.problems import Problem
from aslant.objects import Objects

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Dataset:
    path: Path
    format: str
    objects: Objects  # each of its images has a split ("" for none) and perhaps a labelled area
    problems: tuple[Problem, ...] = ()
    files: tuple[Path, ...] = ()  # everything that was read, which nothing may overwrite
    manifest: Manifest | None = None

    @property
    def splits(self) -> list[str]:
        present = {image.split for image in self.objects.images}
        return [split for split in (*SPLITS, "") if split in present]

    def only(self, split: str) -> "Dataset":
        if split not in self.splits:
            known = ", ".join(filter(None, self.splits)) or "none"
            raise LabelError(f"{self.path}: has no split {split!r}; it has {known}")
        wanted = [image.split == split for image in self.objects.images]
        return replace(self, objects=self.objects.of_images(wanted))

    def with_sizes_checked(self) -> "Dataset":
        """`measured`, if the label files state sizes, which may be wrong."""
        return self.measured() if READERS[self.format].states_sizes else self

    def measured(self, georeference: bool = False) -> "Dataset":
        """With each image's true size, checked against the size in its label file.

        Labels that were made on a picture's stored pixels are turned by its EXIF orientation.
        """
        objects, problems = self.objects, list(self.problems)
        images, failures = describe_all(objects.images, georeference)
        problems += [Problem("unreadable image", path, 0, cause) for path, cause in failures]
        corners, keypoints = objects.corners.copy(), objects.keypoints.copy()
        for (stated, rows), image in zip(objects.rows_by_image(), images, strict=True):
            size, claimed = (image.width, image.height), (stated.width, stated.height)
            if claimed == size or not all(claimed) or not image.path:
                continue
            message = f"is for {claimed[0]} x {claimed[1]} px, but {image} is {size[0]} x {size[1]}"
            if claimed == size[::-1] and points_as_shown(np.empty((0, 2)), image.path) is not None:
                corners[rows] = points_as_shown(corners[rows], image.path)
                keypoints[rows] = points_as_shown(keypoints[rows], image.path)
                message += ", so its labels were turned by the image's EXIF orientation"
            problems.append(Problem("wrong size", image.label_file or self.path, 0, message))
        turned = replace(objects, keypoints=keypoints, images=tuple(images))
        return replace(self, objects=turned.with_corners(corners), problems=tuple(problems))
