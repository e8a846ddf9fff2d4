"""Finding the image that a label means, and the split that a path implies."""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from aslant.errors import LabelError
from aslant.imagery import IMAGE_SUFFIXES, Image

_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|val|id|idation)?(?![a-z])")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts one before each file name


@lru_cache(4096)
def split_named(name: str) -> str:
    """ "train", "val" or "test" for a name like valid, train2017 or instances_val; else ""."""
    found = set(_SPLIT.findall(name.lower()))
    return found.pop() if len(found) == 1 else ""


def stem_of(reference: str) -> str:
    """The name of a referenced image, without its folders or an image's suffix."""
    name = reference.replace("\\", "/").rpartition("/")[2]
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in IMAGE_SUFFIXES else name


def _key(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()  # macOS stores accents decomposed


def require_found(images: Iterable[Image]) -> None:
    """For jobs that need the pixels of every labelled image."""
    for image in images:
        if image.path is None:
            raise LabelError(
                f"{image.label_file}: its image {image.name!r} was not found; see --images"
            )


class ImageFinder:
    """Matches by name, whatever the letter case and suffix; of namesakes, the nearest wins."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.files = list(dict.fromkeys(files))
        self._by_stem: dict[str, list[Path]] = {}
        for file in self.files:
            self._by_stem.setdefault(_key(stem_of(file.name)), []).append(file)

    def find(self, reference: str, label_file: Path) -> Path | None:
        """`reference` is a name or path that stands in `label_file`, or is that file's stem."""
        stem = stem_of(reference)
        candidates = self._by_stem.get(_key(stem))
        for other in () if candidates else (unquote(stem), _UPLOAD_PREFIX.sub("", unquote(stem))):
            candidates = candidates or self._by_stem.get(_key(other))
        if not candidates:
            beside = label_file.parent / reference.replace("\\", "/")
            is_image = beside.suffix.lower() in IMAGE_SUFFIXES
            return beside if is_image and os.path.isfile(beside) else None
        if len(candidates) == 1:
            return candidates[0]
        named = re.split(r"[/\\]", reference.casefold())
        near = {*named[:-1], *(part.casefold() for part in label_file.parent.parts)}
        splits = {split_named(part) for part in (*named[:-1], *label_file.parts[-3:])} - {""}

        def closeness(file: Path) -> tuple[int, ...]:
            parts = [part.casefold() for part in file.parts]
            return (
                len(os.path.commonprefix([parts[-2::-1], named[-2::-1]])),  # noqa: RUF071 (of lists)
                any(split_named(part) in splits for part in parts[-4:-1]),
                len(near.intersection(parts[:-1])),
                parts[-1] == named[-1],
                -len(parts),
            )

        best, second = sorted(candidates, key=closeness, reverse=True)[:2]
        if closeness(best) == closeness(second):
            raise LabelError(f"{label_file}: could belong to {best} or to {second}; see --images")
        return best
