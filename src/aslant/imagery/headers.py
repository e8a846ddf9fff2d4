"""What an image's file says of it, without decoding any pixels."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from aslant.errors import ImageError
from aslant.imagery.opening import ReadOptions, gdal_settings, open_source
from aslant.imagery.orientation import shown_size
from aslant.imagery.picture import is_unplaced
from aslant.imagery.source import Image


def describe(path: Path) -> Image:
    """The size and georeference, whatever the bands."""
    with closing(open_source(path, path.stem, ReadOptions(bands=[1]))) as source:
        return source.image


def describe_all(
    images: Sequence[Image], georeference: bool
) -> tuple[list[Image], list[tuple[Path, str]]]:
    """The images with their true sizes, and the files that would not open, with the cause.

    Plain pictures go to Pillow, which opens them faster, unless a wanted `georeference` may exist.
    """
    described: list[Image] = []
    failures: list[tuple[Path, str]] = []
    with gdal_settings():
        for image in images:
            if image.path is None or image.georeference:
                described.append(image)
            elif (not georeference or is_unplaced(image.path)) and (size := shown_size(image.path)):
                described.append(replace(image, width=size[0], height=size[1]))
            else:
                try:
                    true = describe(image.path)
                    size, place = (true.width, true.height), true.georeference
                    described.append(
                        replace(image, width=size[0], height=size[1], georeference=place)
                    )
                except ImageError as error:
                    failures.append((image.path, str(error).removeprefix(f"{image.path}: ")))
                    described.append(image)
    return described, failures
