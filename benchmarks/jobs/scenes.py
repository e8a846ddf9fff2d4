"""Imagery paved with real tiles, stored in the ways that people store it."""

import shutil

from common import data_folder, write_scene

from jobs import kept

TILED = {"tiled": True}
LAYOUTS = {
    "tiled TIFF": TILED,
    "striped TIFF": {},
    "striped LZW TIFF": {"compress": "lzw", "predictor": 2},
    "tiled Deflate TIFF": TILED | {"compress": "deflate", "zlevel": 1, "predictor": 2},
    "tiled JPEG TIFF": TILED | {"compress": "jpeg", "photometric": "ycbcr"},
    "16-bit TIFF": TILED | {"dtype": "uint16"},
}


@kept
def raster(folder, layout, side):
    write_scene(folder / "scene.tif", side, **LAYOUTS[layout])


@kept
def picture(folder, suffix, side):
    import rasterio.shutil

    options = {"png": {"driver": "PNG", "zlevel": 1}, "jpg": {"driver": "JPEG", "quality": 90}}
    rasterio.shutil.copy(
        raster("striped TIFF", side), folder / f"scene.{suffix}", **options[suffix]
    )
    (folder / f"scene.{suffix}.aux.xml").unlink()


@kept
def crowd(folder, side):
    """Paved with the tiles in which the model finds most."""
    import numpy as np

    import aslant

    found = aslant.load().detect(sorted((data_folder() / "dota-tiles/train/images").iterdir())[::8])
    fullest = np.argsort(-np.bincount(found.image_ids))[:3]
    write_scene(folder / "scene.tif", side, [found.images[n].path for n in fullest], **TILED)


@kept
def small_jpegs(folder, count):
    """Of five sizes round 400 x 300 px."""
    from PIL import Image

    files = sorted((data_folder() / "dota-tiles/train/images").iterdir())
    for number in range(count):
        if number >= len(files):
            shutil.copyfile(folder / f"{number - len(files)}.jpg", folder / f"{number}.jpg")
            continue
        size = 360 + 20 * (number % 5), 330 - 15 * (number % 5)
        picture = Image.open(files[number * 7 % len(files)]).convert("RGB").crop((0, 0, *size))
        picture.save(folder / f"{number}.jpg", quality=90)


@kept
def sheets(folder, count):
    """Adjacent GeoTIFFs of 1000 px, five to a row."""
    import rasterio

    for number in range(count):
        shutil.copyfile(raster("tiled TIFF", 1000), sheet := folder / f"{number}.tif")
        with rasterio.open(sheet, "r+") as file:
            file.transform @= rasterio.Affine.translation(number % 5 * 1000, number // 5 * 1000)
