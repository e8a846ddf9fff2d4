"""Where a format's writer puts its files."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from aslant.files import as_file_name
from aslant.imagery import Image

_SIDE_SUFFIXES = (".aux.xml", ".j2w", ".jgw", ".msk", ".pgw", ".prj", ".rpb", ".tfw", ".wld")


@dataclass(frozen=True)
class Destination:
    """A draft of `target`, which is one file if `single` and else a folder."""

    target: Path
    draft: Path
    single: bool
    with_images: bool = False  # only ever for a folder
    image_root: Path | None = None  # where images stay put, they are named from this folder
    _made: dict[str, Path] = field(default_factory=dict)

    @cached_property
    def scratch(self) -> Path:
        """For images that are made for this draft: `place` moves those in, and copies others."""
        return self.draft.with_name(f"{self.draft.name}.tiles")

    def write(self, name: str, content: str | Iterable[bytes]) -> None:
        """Writes the file `name` of the folder, or the single file."""
        folder, _, name = name.rpartition("/")
        with (self.draft if self.single else self._folder(folder) / name).open("wb") as file:
            file.writelines(
                [content.encode(errors="replace")] if isinstance(content, str) else content
            )

    def _folder(self, name: str) -> Path:
        if name not in self._made:
            self._made[name] = self.draft / name
            self._made[name].mkdir(parents=True, exist_ok=True)
        return self._made[name]

    def place(self, image: Image, folder: str) -> str:
        """Puts the image into `folder` if images go along. Returns the file name to refer to."""
        if image.path is None:
            return image.name
        if not self.with_images:
            if self.image_root in (None, image.path.parent):
                return image.path.name
            return Path(os.path.relpath(image.path, self.image_root)).as_posix()
        copy = self._folder(folder) / (as_file_name(image.name) + image.path.suffix)
        if image.path.parent == self.scratch:
            image.path.rename(copy)
        elif image.path.suffix.lower() == ".vrt":  # its sources are relative to where it lies
            import rasterio.shutil

            rasterio.shutil.copy(image.path.absolute(), copy, driver="VRT")
        else:
            shutil.copyfile(image.path, copy)
            for suffix in _SIDE_SUFFIXES if image.georeference else ():
                for ending in (suffix, image.path.suffix + suffix):
                    if (side := image.path.with_name(image.path.stem + ending)).is_file():
                        shutil.copyfile(side, copy.with_name(copy.stem + ending))
        return copy.name

    def path_to(self, image: Image, folder: str) -> str:
        """Like `place`, but a path that leads from `folder` to the image wherever that is."""
        name = self.place(image, folder)
        if image.path is None or self.with_images:
            return name
        start = self.target.parent if self.single else self.target / folder
        return Path(os.path.relpath(image.path.resolve(), start.resolve())).as_posix()
