"""Labels for the jobs to read: random boxes on many small pictures, or on one large scene."""

import os
import re
from pathlib import Path

from jobs import kept

SIZES = (500, 50_000, 500_000)
# DOTA's own names, since the converters of Ultralytics and the devkit know no others.
CLASSES = ["plane", "ship", "storage-tank", "harbor", "large-vehicle", "small-vehicle"]
TABLES = ("geojson", "gpkg", "shp", "parquet", "csv")
_A_PICTURE, _SIDE = 50, 512

_TAGS = "<cx>%.1f</cx><cy>%.1f</cy><w>%.1f</w><h>%.1f</h><angle>%.4f</angle>"
_SIZE = f"<size><width>{_SIDE}</width><height>{_SIDE}</height></size>"


def _random_boxes(count, side):
    import numpy as np

    rng = np.random.default_rng(0)
    boxes = rng.uniform([32, 32, 15, 5, -1.5], [side - 32, side - 32, 50, 15, 1.5], (count, 5))
    return boxes, rng.choice(CLASSES, count).tolist()


def _corners(boxes, separator):
    from aslant.geometry import to_corners

    template = separator.join(["%.2f"] * 8)
    return [template % tuple(row) for row in to_corners(boxes).reshape(-1, 8).tolist()]


def _dota(boxes, names):
    return [f"{xy} {name} 0\n" for xy, name in zip(_corners(boxes, " "), names, strict=True)]


def _icdar(boxes, names):
    return [f"{xy},{name}\n" for xy, name in zip(_corners(boxes, ","), names, strict=True)]


def _td500(boxes, _):
    return [f"0 0 {x:.0f} {y:.0f} {w:.0f} {h:.0f} {a:.6f}\n" for x, y, w, h, a in boxes.tolist()]


def _voc(boxes, names):
    """As roLabelImg writes it, with the upright box that other readers need."""
    return [
        f"<object><name>{name}</name><difficult>0</difficult>"
        f"<robndbox>{_TAGS % (x, y, w, h, a)}</robndbox><bndbox>"
        f"<xmin>{x - w / 2:.0f}</xmin><ymin>{y - h / 2:.0f}</ymin>"
        f"<xmax>{x + w / 2:.0f}</xmax><ymax>{y + h / 2:.0f}</ymax></bndbox></object>\n"
        for (x, y, w, h, a), name in zip(boxes.tolist(), names, strict=True)
    ]


# The lines of the objects, a file's name, and its content.
_WRITTEN_HERE = {
    "dota": (_dota, "labelTxt/{}.txt", "{}"),
    "icdar": (_icdar, "labels/gt_{}.txt", "{}"),
    "td500": (_td500, "labels/{}.gt", "{}"),
    "voc": (_voc, "labels/{}.xml", f"<annotation>{_SIZE}\n{{}}</annotation>"),
}


@kept
def pictures(folder, format, count):
    """Fifty objects to a picture. Pictures are blank, which favours peers that decode them."""
    import aslant

    if format == "csv":
        aslant.convert(pictures("dota", count), folder / "labels.csv")
    elif format == "coco-boxes":
        aslant.convert(pictures("dota", count), file := folder / "labels.json", "coco")
        file.write_text(re.sub(r'"segmentation":.*?]],', "", file.read_text()))
    elif format not in _WRITTEN_HERE:
        aslant.convert(pictures("dota", count), folder, format, val=0)
    else:
        _write_pictures(folder, format, count)
    if not any(folder.rglob("*.png")):
        (folder / "images").symlink_to(pictures("dota", count) / "images")


def _write_pictures(folder, format, count):
    import numpy as np
    from PIL import Image

    lines_of, name, content = _WRITTEN_HERE[format]
    lines = lines_of(*_random_boxes(count, _SIDE))
    for part in ("images", Path(name).parent):
        (folder / part).mkdir()
    Image.fromarray(np.zeros((_SIDE, _SIDE, 3), np.uint8)).save(first := folder / "images/0.png")
    for number, start in enumerate(range(0, count, _A_PICTURE)):
        text = content.format("".join(lines[start : start + _A_PICTURE]))
        (folder / name.format(number)).write_text(text)
        if number:
            os.link(first, folder / f"images/{number}.png")


@kept
def scene(folder, format, count):
    """All objects on one georeferenced raster, which is sparse and so takes no room."""
    import rasterio

    import aslant

    side = 512 + round(60 * count**0.5)
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.25, 0, 5e5, 0, -0.25, 5e6)}
    layout = {"dtype": "uint8", "tiled": True, "sparse_ok": True}
    rasterio.open(folder / "scene.tif", "w", "GTiff", side, side, 3, **place, **layout).close()
    if format == "dota":
        (folder / "scene.txt").write_text("".join(_dota(*_random_boxes(count, side))))
    else:
        suffix = format if format in TABLES else "json"
        aslant.convert(scene("dota", count), folder / f"labels.{suffix}", format)


@kept
def real_scenes(folder, count):
    """PNG scenes of about 3,400 px, each 3 x 3 copies of a real one, in Ultralytics' layout."""
    import tempfile

    import numpy as np
    from common import data_folder
    from PIL import Image

    import aslant

    source = aslant.read_labels(data_folder() / "dota-scenes")
    with tempfile.TemporaryDirectory() as scratch:
        dota = Path(scratch)
        for number in range(count):
            image, rows = list(source.rows_by_image())[number % 2]
            if number < 2:
                pixels = np.tile(np.asarray(Image.open(image.path).convert("RGB")), (3, 3, 1))
                Image.fromarray(pixels).save(dota / f"{number}.png")
            else:
                os.link(dota / f"{number % 2}.png", dota / f"{number}.png")
            shifts = [(x * image.width, y * image.height) for x in range(3) for y in range(3)]
            corners = np.concatenate([source.corners[rows] + shift for shift in shifts])
            np.savetxt(dota / f"{number}.txt", corners.reshape(-1, 8), "%.1f " * 8 + "object 0")
        aslant.convert(dota, folder, "yolo")
