"""An image with its objects drawn on it."""

from collections.abc import Sequence
from pathlib import Path

import PIL.Image

from aslant.errors import OutputError
from aslant.files import as_file_name
from aslant.imagery import Scene, Source
from aslant.objects import Objects
from aslant.reports.markings import draw_objects, with_legend
from aslant.reports.pictures import check_picture_name, picture_of, save_picture

LONGEST_SIDE = 4096


def preview_files(names: Sequence[str], target: Path) -> list[Path]:
    """Where the pictures of these images go: `target`, or files in it if it has no suffix."""
    if not target.suffix or target.is_dir():
        return [target / f"{as_file_name(name)}.preview.jpg" for name in names]
    check_picture_name(target)
    if len(names) > 1:
        raise OutputError(f"{target}: there are {len(names)} images, so give a folder for previews")
    return [target]


def write_preview(source: Source, objects: Objects, target: Path) -> None:
    save_picture(with_legend(drawn_on(source, objects), objects), target)


def drawn_on(source: Source, objects: Objects, longest_side: int = LONGEST_SIDE) -> PIL.Image.Image:
    scale = min(1.0, longest_side / max(source.image.width, source.image.height))
    scene = Scene(source, (scale, scale))
    picture = picture_of(scene, scene.whole)
    draw_objects(
        picture, objects.with_corners(objects.corners * scene.scale), 2 if scale > 0.5 else 1
    )
    return picture
