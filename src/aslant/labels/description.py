"""YOLO's data.yaml: its class names, and the images of each split."""

import os
from pathlib import Path
from typing import Any

from aslant.errors import LabelError
from aslant.files import files_under
from aslant.imagery import IMAGE_SUFFIXES
from aslant.labels.documents import Document
from aslant.labels.pairing import split_named
from aslant.labels.text import read_text

SUFFIXES = (".yaml", ".yml")


def class_names(description: Document) -> list[str] | None:
    """None for YAML that describes no data set."""
    if not isinstance(description.yaml, dict) or "names" not in description.yaml:
        return None
    names = description.yaml["names"]
    if isinstance(names, dict) and set(names) == {str(number) for number in range(len(names))}:
        names = [names[str(number)] for number in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(n, str) and n.strip() for n in names):
        raise LabelError(
            f"{description.path}: `names` must list the classes, or number them from 0"
        )
    return names


def listed_images(description: Document, required: bool) -> list[tuple[Path, str]]:
    """Each image with its split. Unless they are `required`, stale paths give none."""
    found: list[tuple[Path, str]] = []
    for key in ("train", "val", "valid", "test"):
        value = description.yaml.get(key) or []
        entries = value if isinstance(value, list) else [value]
        sources = dict.fromkeys(_locate(description, e) for e in entries if e not in ("null", "~"))
        if None in sources and key != "test":  # Roboflow names one that it may not have written
            if required:
                raise LabelError(f"{description.path}: its `{key}` images are not there")
            return []
        for source in filter(None, sources):
            found += [(image, split_named(key)) for image in _images_in(source)]
    return found


def _locate(description: Document, entry: Any) -> Path | None:
    """Beside the file comes first, since `path` goes stale when a data set is copied."""
    base, stated = description.path.parent, description.yaml.get("path")
    if not isinstance(entry, str):
        return None
    entry = entry.replace("\\", "/")
    options = [base / entry.removeprefix("../"), base / entry]
    options += [base / stated / entry] if isinstance(stated, str) else []
    options += [base.joinpath(*Path(entry).parts[-2:])]
    return next((Path(os.path.normpath(o)) for o in options if os.path.exists(o)), None)


def _images_in(source: Path) -> list[Path]:
    if source.is_dir():
        return files_under(source, IMAGE_SUFFIXES)
    lines = filter(None, (line.strip() for line in read_text(source).splitlines()))
    images = []
    for number, line in enumerate(lines, 1):
        options = source.parent / line, source.parent / line.removeprefix("data/")  # as CVAT lists
        images.append(next(filter(os.path.isfile, options), None))
        if images[-1] is None:
            raise LabelError(f"{source}: its image number {number} is not there")
    return list(filter(None, images))


def label_file_of(image: Path) -> Path | None:
    """YOLO's rule: the last `images` in the path becomes `labels`."""
    stem = os.sep + os.path.splitext(image)[0]
    for folder in ("labels", "labelTxt", "images"):
        file = (
            f"{os.sep}{folder}{os.sep}".join(stem.rsplit(f"{os.sep}images{os.sep}", 1))[1:] + ".txt"
        )
        if os.path.isfile(file):
            return Path(file)
    return None
