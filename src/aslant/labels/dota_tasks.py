"""The DOTA server's result files: one a class, a line a detection.

Task 1 lines are `image score x1 y1 ... x4 y4`; Task 2 lines are `image score left top right bottom`.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from aslant import geometry
from aslant.arrays import Floats
from aslant.errors import LabelError, cause_of
from aslant.files import as_file_name, atomic, files_under
from aslant.imagery import Image
from aslant.labels.text import decode, format_rows, one_line, parse_numbers, read_text
from aslant.objects import Objects, group_rows

TASK_FILE = re.compile(r"task([12])_(.+)\.txt", re.IGNORECASE)
_LARGEST_MEMBER = 2 << 30


def write_task(objects: Objects, target: Path, task: int) -> None:
    """Into a folder, or flat into a .zip. The server wants a file for every class, even if empty."""
    shapes = (
        objects.corners.reshape(-1, 8) if task == 1 else geometry.upright_bounds(objects.corners)
    )
    template = "%.6f" + " %.2f" * shapes.shape[1]
    images = [one_line(image.name) for image in objects.images]
    texts = {}
    for name, rows in zip(
        objects.classes, group_rows(objects.labels, len(objects.classes)), strict=True
    ):
        numbers = format_rows(
            template, np.c_[np.nan_to_num(objects.scores[rows], nan=1), shapes[rows]]
        )
        lines = zip(objects.image_ids[rows].tolist(), numbers, strict=True)
        texts[f"Task{task}_{as_file_name(name)}.txt"] = "".join(
            [f"{images[i]} {x}\n" for i, x in lines]
        )
    with atomic(target) as draft:
        if target.suffix.lower() == ".zip":
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for name, text in texts.items():
                    archive.writestr(name, text)
        else:
            draft.mkdir()
            for name, text in texts.items():
                (draft / name).write_text(text, "utf-8", newline="\n")


def read_task(path: Path, task: int) -> Objects | None:
    """The result files in a folder or .zip, or one such file; None if there are none.

    Task 1 files serve for Task 2 where it has none of its own.
    """
    found: dict[int, dict[str, tuple[Path, str]]] = {1: {}, 2: {}}
    for origin, text in _task_files(path):
        match = TASK_FILE.fullmatch(origin.name)
        assert match
        files, name = found[int(match[1])], unquote(match[2])
        if name in files:
            raise LabelError(f"{origin}: has the same class as {files[name][0]}; name one folder")
        files[name] = origin, text
    if found[2] and not found[1] and task == 1:
        raise LabelError(
            f"{path}: holds Task 2 files, whose boxes are upright; score with --task 2"
        )
    task = task if found[task] else 1
    if not found[task]:
        return None
    parsed = [_parse(*file, 9 if task == 1 else 5) for file in found[task].values()]
    numbers = np.concatenate([part for _, part in parsed])
    names = [name for part, _ in parsed for name in part]
    ids = {name: index for index, name in enumerate(dict.fromkeys(names))}
    shapes = numbers[:, 1:] if task == 1 else numbers[:, [1, 2, 3, 2, 3, 4, 1, 4]]
    corners = geometry.untangle(shapes.reshape(-1, 4, 2))
    return Objects.of(
        corners,
        np.repeat(np.arange(len(parsed)), [len(part) for part, _ in parsed]),
        list(found[task]),
        [Image(name) for name in ids],
        scores=numbers[:, 0],
        headings=geometry.heading_of(corners) if task == 1 else np.nan,
        image_ids=np.fromiter(map(ids.__getitem__, names), np.intp, len(names)),
    )


def _task_files(path: Path) -> Iterator[tuple[Path, str]]:
    if path.is_file() and path.suffix.lower() == ".zip":
        try:
            with zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    origin = Path(f"{path}/{member.filename}")
                    if TASK_FILE.fullmatch(origin.name):
                        if member.file_size > _LARGEST_MEMBER:
                            raise LabelError(f"{origin}: is larger than 2 GB")
                        yield origin, decode(archive.read(member), origin)
        except (OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise LabelError(f"{path}: not a readable zip file: {cause_of(error)}") from error
    else:
        files = files_under(path, {".txt"}) if path.is_dir() else [path]
        yield from ((file, read_text(file)) for file in files if TASK_FILE.fullmatch(file.name))


def _parse(origin: Path, text: str, width: int) -> tuple[list[str], Floats]:
    """Image names and (lines, width) numbers. Splitting from the right allows spaces in names."""
    names, fields, lines = [], [], []
    for number, line in enumerate(text.splitlines(), 1):
        if row := line.rsplit(None, width):
            if len(row) <= width:
                raise LabelError(
                    f"{origin}, line {number}: expected an image, a score and {width - 1} "
                    f"coordinates; found {line.strip()[:90]!r}"
                )
            names.append(row[0].lstrip())
            fields += row[1:]
            lines.append(number)
    return names, parse_numbers(fields, origin, lines, width)
