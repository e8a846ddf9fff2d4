"""The DOTA server's result files: one a class, a line a detection.

A line is `image score x1 y1 ... x4 y4` in Task 1 and `image score left top right bottom` in Task 2.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from aslant import geometry
from aslant.errors import LabelError, cause_of
from aslant.files import as_file_name, files_under
from aslant.imagery import Image
from aslant.labels.destination import Destination
from aslant.labels.fields import Fields
from aslant.labels.limits import LARGEST_FILE, ZIP_RATIO
from aslant.labels.rows import Numbers, Rows, Texts
from aslant.labels.text import one_line, read_bytes
from aslant.objects import Objects, group_rows

TASK_FILE = re.compile(r"task([12])_(.+)\.txt", re.IGNORECASE)
_SMALL = 1 << 20  # bytes that may shrink by any ratio


def write(objects: Objects, destination: Destination, task: int) -> None:
    """Into a folder, or flat into a .zip. The server wants every class, even an empty one."""
    shapes = (
        objects.corners.reshape(-1, 8) if task == 1 else geometry.upright_bounds(objects.corners)
    )
    lines = Rows(
        "%s %s" + " %s" * shapes.shape[1] + "\n",
        Texts([one_line(image.name) for image in objects.images], objects.image_ids),
        Numbers(np.nan_to_num(objects.scores, nan=1), 6, fixed=True),
        Numbers(shapes, 2, fixed=True),
    )
    classes = zip(objects.classes, group_rows(objects.labels, len(objects.classes)), strict=True)
    texts = {f"Task{task}_{as_file_name(name)}.txt": lines.text(rows) for name, rows in classes}
    if destination.single:
        with zipfile.ZipFile(
            destination.draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as archive:
            for name, text in texts.items():
                archive.writestr(name, b"".join(text))
    else:
        for name, text in texts.items():
            destination.write(name, text)


def read(path: Path, task: int) -> Objects | None:
    """The result files in a folder or .zip, or one such file; None if there are none.

    Task 1 files serve for Task 2 where it has none of its own.
    """
    found: dict[int, dict[str, tuple[Path, bytes]]] = {1: {}, 2: {}}
    for origin, content in _task_files(path):
        match = TASK_FILE.fullmatch(origin.name)
        assert match
        files, name = found[int(match[1])], unquote(match[2])
        if name in files:
            raise LabelError(f"{origin}: has the same class as {files[name][0]}; name one folder")
        files[name] = origin, content
    if found[2] and not found[1] and task == 1:
        raise LabelError(
            f"{path}: holds Task 2 files, whose boxes are upright; score with --task 2"
        )
    task = task if found[task] else 1
    if not found[task]:
        return None
    origins, contents = zip(*found[task].values(), strict=True)
    fields, width = Fields(origins, contents), 9 if task == 1 else 5
    numbers = fields.numbers(fields.last - width + 1, width)  # from the right: names hold spaces
    fields.require(
        (fields.counts > width) & ~np.isnan(numbers.sum(1)),
        f"an image, a score and {width - 1} coordinates",
    )
    image_ids, names = fields.texts(fields.first, fields.last - width)
    shapes = numbers[:, 1:] if task == 1 else geometry.bounds_to_corners(numbers[:, 1:])
    corners = geometry.untangle(shapes.reshape(-1, 4, 2))
    return Objects.of(
        corners,
        fields.files,
        list(found[task]),
        [Image(name) for name in names],
        scores=numbers[:, 0],
        headings=geometry.heading_of(corners) if task == 1 else np.nan,
        image_ids=image_ids,
    )


def _task_files(path: Path) -> Iterator[tuple[Path, bytes]]:
    if path.is_file() and path.suffix.lower() == ".zip":
        try:
            with zipfile.ZipFile(path) as archive:
                yield from _members(archive, path)
        except (
            EOFError,
            OSError,
            RuntimeError,
            ValueError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise LabelError(f"{path}: not a readable zip file: {cause_of(error)}") from error
    else:
        files = files_under(path, {".txt"}) if path.is_dir() else [path]
        yield from ((file, read_bytes(file)) for file in files if TASK_FILE.fullmatch(file.name))


def _members(archive: zipfile.ZipFile, path: Path) -> Iterator[tuple[Path, bytes]]:
    named = ((Path(f"{path}/{member.filename}"), member) for member in archive.infolist())
    members = [(origin, member) for origin, member in named if TASK_FILE.fullmatch(origin.name)]
    size = sum(member.file_size for _, member in members)
    if size > min(LARGEST_FILE, _SMALL + ZIP_RATIO * path.stat().st_size):
        raise LabelError(f"{path}: would unpack to {size / 1e6:,.0f} MB; if so, unpack it first")
    for origin, member in members:
        # Only these methods stop at the stated size, and only if it is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise LabelError(f"{path}: is not compressed by deflate; unpack it first")
        with archive.open(member) as file:
            yield origin, file.read(member.file_size + 1)
