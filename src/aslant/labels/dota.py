"""DOTA text: a file an image, a line an object: x1 y1 ... x4 y4 class [difficulty] [score]."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from aslant import geometry
from aslant.errors import LabelError, OutputError
from aslant.files import as_file_name, atomic
from aslant.imagery import Image
from aslant.labels.text import format_rows, is_number, one_line, parse_numbers, read_text
from aslant.objects import Objects

_HEADER = re.compile(r"[A-Za-z][\w ]*:|#")  # imagesource:, gsd:, acquisition dates:
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_SCORE = re.compile(r"[01]?\.\d+(e-?\d+)?|\de-\d+", re.IGNORECASE)


def read_dota(files: Sequence[Path], images: Sequence[Image]) -> Objects:
    """Reads files[i] as the objects of images[i]. The first edge of each is taken as its front."""
    numbers, endings = [np.empty((0, 8))], []
    for path in files:
        fields, lines = [], []
        for number, line in enumerate(read_text(path).splitlines(), 1):
            row = line.split(None, 8)
            if len(row) < 9 or not row[0][-1].isdigit() or "," in row[0] or row[1] in ",;":
                if not line.strip(" \t,;\x1a") or _HEADER.match(line.lstrip()):
                    continue
                row = _SEPARATOR.split(line.strip(), 8)
            ending = _parse_ending(row.pop()) if len(row) == 9 else None
            if ending is None:
                raise LabelError(
                    f"{path}, line {number}: expected eight coordinates, a class and perhaps a "
                    f"difficulty; found {line.strip()[:90]!r}"
                )
            endings.append(ending)
            fields += row
            lines.append(number)
        numbers.append(parse_numbers(fields, path, lines, 8))
    names, difficult, scores = zip(*endings, strict=True) if endings else ((), (), ())
    classes = {name: index for index, name in enumerate(sorted(set(names)))}
    corners = geometry.untangle(np.concatenate(numbers).reshape(-1, 4, 2))
    return Objects.of(
        corners,
        [classes[name] for name in names],
        list(classes),
        images,
        scores=scores,
        difficult=difficult,
        headings=geometry.heading_of(corners),
        image_ids=np.repeat(np.arange(len(files)), [len(part) for part in numbers[1:]]),
    )


@lru_cache(1024)
def _parse_ending(text: str) -> tuple[str, bool, float] | None:
    """The class, difficulty and score. A flag is one digit, so "Boeing 737" is all name."""
    words = _SEPARATOR.split(text.strip(" \t,;"))
    score = float(words.pop()) if len(words) > 1 and _SCORE.fullmatch(words[-1]) else math.nan
    flag = words.pop() if len(words) > 1 and re.fullmatch(r"-?\d", words[-1]) else "0"
    if not words[0] or (len(words) > 1 and is_number(words[0]) and is_number(words[1])):
        return None  # too many numbers, as with decimal commas
    return " ".join(words), int(flag) != 0, score


def dota_files(names: Sequence[str], target: Path) -> list[Path]:
    """Where the images of these names go: `target` if it is a .txt file, or else files in it."""
    if target.suffix.lower() != ".txt":
        return [target / f"{as_file_name(name)}.txt" for name in names]
    if len(names) > 1:
        raise OutputError(
            f"{target}: DOTA text takes a file an image; give a folder and --format dota"
        )
    return [target]


def write_dota(objects: Objects, target: Path) -> None:
    names = [one_line(name) for name in objects.classes]
    corners = format_rows(" ".join(["%.2f"] * 8), objects.corners.reshape(-1, 8))
    scores = format_rows(" %.6f", objects.scores[:, None])
    rows = zip(corners, objects.labels.tolist(), objects.difficult.tolist(), scores, strict=True)
    lines = [f"{xy} {names[label]} {hard:d}{score.rstrip()}\n" for xy, label, hard, score in rows]
    with atomic(target) as draft:
        files = dota_files([image.name for image in objects.images], draft)
        for file, (_, mine) in zip(files, objects.rows_by_image(), strict=True):
            file.parent.mkdir(exist_ok=True)
            file.write_text("".join([lines[row] for row in mine]), "utf-8", newline="\n")


def refuse_to_replace_labels(files: Sequence[Path]) -> None:
    """Detections are quickly made again, but labels, which have no scores, may be days of work."""
    for file in filter(Path.is_file, files):
        try:
            is_labels = np.isnan(read_dota([file], [Image(file.stem)]).scores).any()
        except LabelError:
            is_labels = True
        if is_labels:
            raise OutputError(f"{file}: holds something other than detections, so it is left alone")
