"""Finding labels and predictions in the folders that people keep them in."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from aslant.errors import LabelError, warn
from aslant.files import files_under
from aslant.imagery import IMAGE_SUFFIXES, Image
from aslant.labels.dota import read_dota
from aslant.labels.dota_tasks import read_task
from aslant.labels.table import read_csv
from aslant.objects import Objects

_SPLITS = {"val": ("val", "valid", "validation"), "test": ("test",), "train": ("train",)}
_LABEL_FOLDERS = ("labeltxt", "labels", "annfiles", "annotations")
_NOT_LABELS = ("classes.txt", "license.txt", "readme.txt")


def read_labels(path: Path, split: str | None = None) -> Objects:
    """DOTA labels, paired by name with their images where those are found.

    Of a folder with splits, the first of val, test and train is read unless one is named.
    """
    if not path.exists():
        raise LabelError(f"{path}: no such file or folder")
    root = _split_folder(path, split) if path.is_dir() else path.parent
    folder = next(_subfolders(root, _LABEL_FOLDERS), root)
    files = _text_files(folder if path.is_dir() else path)
    if not files:
        raise LabelError(f"{folder}: holds no DOTA label files (.txt)")
    above = (
        root.absolute().parent if root.absolute().name.lower().startswith(_LABEL_FOLDERS) else root
    )
    image_folder = next(_subfolders(above, ("images",)), root)
    pictures = _by_stem(files_under(image_folder, IMAGE_SUFFIXES))
    _by_stem(files)
    images = [Image(unquote(file.stem), pictures.pop(file.stem, None)) for file in files]
    if pictures and path.is_dir():
        warn(
            f"{next(iter(pictures.values()))}: left out, as it has no label file "
            f"({len(pictures):,} in all)"
        )
    return read_dota(files, images)


def read_predictions(path: Path, task: int = 1) -> Objects:
    """Task 1 or Task 2 files, DOTA text with a score on each line, or CSV."""
    if not path.exists():
        raise LabelError(f"{path}: no such file or folder")
    if path.suffix.lower() == ".csv":
        return read_csv(path)
    if (results := read_task(path, task)) is not None:
        return results
    if not (files := _text_files(path)):
        raise LabelError(f"{path}: expected Task1_<class>.txt files, DOTA text with scores, or CSV")
    found = read_dota(files, [Image(unquote(file.stem)) for file in files])
    if (unscored := np.isnan(found.scores)).any():
        file = files[found.image_ids[unscored.argmax()]]
        raise LabelError(
            f"{file}: a prediction needs a score from 0.0 to 1.0 at the end of its line"
        )
    return found


def _text_files(path: Path) -> list[Path]:
    files = files_under(path, {".txt"}) if path.is_dir() else [path]
    return [f for f in files if f.suffix.lower() == ".txt" and f.name.lower() not in _NOT_LABELS]


def _subfolders(folder: Path, names: tuple[str, ...]) -> Iterator[Path]:
    inside = {child.name.lower(): child for child in folder.iterdir() if child.is_dir()}
    return (inside[name] for name in names if name in inside)


def _split_folder(root: Path, split: str | None) -> Path:
    names = _SPLITS.get(split, (split.lower(),)) if split else sum(_SPLITS.values(), ())
    folder = next(_subfolders(root, names), None)
    if folder is None and split and root.absolute().name.lower() not in names:
        raise LabelError(f"{root}: has no folder for the split {split!r}")
    return folder or root


def _by_stem(files: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in files:
        if found.setdefault(file.stem, file) is not file:
            raise LabelError(
                f"{file}: has the same name as {found[file.stem]}, so pairs are ambiguous"
            )
    return found
