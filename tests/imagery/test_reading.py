import zipfile

import numpy as np
import pytest
import rasterio
from helpers import UTM, write_raster
from PIL import Image, ImageOps
from rasterio.enums import ColorInterp
from rasterio.shutil import copy as copy_raster

from aslant.errors import ImageError
from aslant.imagery import Image as Described
from aslant.imagery import ReadOptions, Scene, Window, gdal_settings, open_source
from aslant.imagery.headers import describe, describe_all

PIXELS = np.random.default_rng(0).integers(1, 255, (40, 60, 3), np.uint8)


def read(given, window=None, step=1, **options):
    with gdal_settings():
        source = open_source(given, "image", ReadOptions(**options))
        return source.read(window or source.image.whole, step)


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("striped.tif", "GTiff", {}),
        ("tiled.tif", "GTiff", {"tiled": True, "blockxsize": 16, "blockysize": 16}),
        ("cog.tif", "COG", {}),
        ("a.vrt", "VRT", {}),
        ("a.jp2", "JP2OpenJPEG", {"reversible": True, "quality": 100}),
        ("港口 é.png", "PNG", {}),
        ("a.webp", "WEBP", {"lossless": True}),
    ],
)
def test_windows_of_every_format(tmp_path, name, driver, options):
    copy_raster(write_raster(tmp_path / "0.tif", PIXELS), tmp_path / name, driver=driver, **options)
    values, valid = read(tmp_path / name, Window(5, 10, 45, 33))
    assert np.array_equal(values, PIXELS[10:33, 5:45]) and valid is None


def test_gdal_names(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(write_raster(tmp_path / "b.tif", PIXELS), "b.tif")
    for name in (f"/vsizip/{{{tmp_path}/a.zip}}/b.tif", f"GTIFF_DIR:1:{tmp_path}/b.tif"):
        assert np.array_equal(read(name).values, PIXELS)


def test_arrays_in_either_layout_and_open_datasets(tmp_path):
    with rasterio.open(write_raster(tmp_path / "a.tif", PIXELS)) as dataset:
        for given in (PIXELS, dataset.read(), dataset, Image.fromarray(PIXELS).convert("CMYK")):
            assert np.array_equal(read(given).values, PIXELS)
        assert np.array_equal(read(PIXELS, step=7).values, read(dataset, step=7).values)
    with pytest.raises(ImageError, match="expected numbers"):
        read(np.zeros((2, 8, 8, 3)))


def test_bands_follow_colour_interpretation_and_alpha_is_a_mask(data):
    with rasterio.open(data / "geotiff/RGBA.uint16.tif") as file:
        blue, green, red, alpha = file.read()
    values, valid = read(data / "geotiff/RGBA.uint16.tif")
    assert np.array_equal(values, np.dstack([red, green, blue]))
    assert np.array_equal(valid, alpha > 0)


def test_any_alpha_above_zero_is_valid(tmp_path):
    alpha = np.arange(40 * 60).reshape(40, 60).astype(np.uint8) % 3
    Image.fromarray(np.dstack([PIXELS, alpha])).save(tmp_path / "a.png")
    assert np.array_equal(read(tmp_path / "a.png").valid, alpha > 0)


def test_near_infrared_is_data(tmp_path):
    pixels = np.dstack([PIXELS, np.zeros((40, 60), np.uint8)])  # water is black in infrared
    path = write_raster(tmp_path / "a.tif", pixels, descriptions=("Blue", "Green", "Red", "NIR"))
    values, valid = read(path)
    assert np.array_equal(values, PIXELS[..., ::-1]) and valid is None
    assert np.array_equal(read(path, bands=[4, 3, 2]).values, pixels[..., :0:-1])


def test_untagged_bands_are_not_guessed(tmp_path):
    roles = [ColorInterp.gray] + [ColorInterp.undefined] * 4
    path = write_raster(tmp_path / "five.tif", np.ones((9, 9, 5), np.uint16), colorinterp=roles)
    with pytest.raises(ImageError, match=r"five.tif: has 5 bands.*--bands"):
        read(path)
    with pytest.raises(ImageError, match="no band 6"):
        read(path, bands=[6])
    with pytest.raises(ImageError, match="2 bands were chosen"):
        read(path, bands=[1, 2])


def test_palettes_become_colours(tmp_path):
    picture = Image.fromarray(PIXELS).quantize(20)
    picture.save(tmp_path / "a.png", transparency=3)
    values, valid = read(tmp_path / "a.png")
    assert np.array_equal(values, picture.convert("RGB"))
    assert np.array_equal(valid, np.asarray(picture) != 3)


def test_nodata_declared_undeclared_masked_and_nan(tmp_path):
    pixels, expected = PIXELS.copy(), np.ones((40, 60), bool)
    pixels[:, :9], expected[:, :9] = 0, False
    pixels[20, 20, 0] = 0  # a dark pixel, not a hole
    floats = np.where(expected[..., None], pixels, np.nan)
    lowest = np.finfo(np.float32).min
    with rasterio.open(write_raster(tmp_path / "masked.tif", PIXELS), "r+") as file:
        file.write_mask(expected)
    for given, options in [
        (write_raster(tmp_path / "a.tif", pixels, nodata=0), {}),
        (write_raster(tmp_path / "b.tif", pixels), {"nodata": 0.0}),
        (write_raster(tmp_path / "c.tif", floats), {}),
        (
            write_raster(
                tmp_path / "d.tif", np.nan_to_num(floats, nan=lowest).astype("f"), nodata=lowest
            ),
            {},
        ),
        (tmp_path / "masked.tif", {}),
        (np.ma.masked_equal(pixels, 0), {}),
    ]:
        assert np.array_equal(read(given, **options).valid, expected)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_a_viewer(tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(path, exif=exif, subsampling=0, lossless=True)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(path))).astype(int)
    assert np.abs(read(path).values - shown).max() <= 3  # JPEG decoders round differently
    assert np.abs(read(path, Window(3, 8, 30, 21)).values - shown[8:21, 3:30]).max() <= 3


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.jp2", "striped.tif", "tiled.tif"])
@pytest.mark.parametrize("kept", [0.1, 0.6, 0.95])
def test_truncated_files_are_noticed(tmp_path, name, kept):
    path, pixels = tmp_path / name, np.random.default_rng(0).integers(0, 255, (512, 512, 3), "u1")
    if name.endswith("tif"):
        write_raster(path, pixels, tiled=name == "tiled.tif", **UTM)
    else:
        Image.fromarray(pixels).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ImageError, match=name):
        read(path)


def test_a_png_with_a_hole_is_noticed(tmp_path, drawn):
    Image.fromarray(drawn[:500, :500]).save(path := tmp_path / "a.png")
    content = path.read_bytes()
    path.write_bytes(content[:9000] + bytes(4096) + content[9000 + 4096 :])
    with pytest.raises(ImageError, match="damaged"):
        read(path)


@pytest.mark.parametrize("scale", [(2.5, 2.5), (0.4, 0.4), (1.0, 1.7)])
def test_resampled_windows_join_without_seams(scale):
    scene = Scene(open_source(np.tile(PIXELS, (4, 4, 1)), "image", ReadOptions()), scale)
    whole, _ = scene.render(scene.whole, scene.fetch(scene.whole))
    window = Window(32, 16, 80, 9999)
    part, _ = scene.render(window, scene.fetch(window))
    assert np.abs(part.astype(int) - whole[window.slices]).max() <= 1


@pytest.mark.parametrize("side_file", ["a.jgw", "a.JGW", "a.jpgw", "a.wld"])
def test_a_world_file_places_a_photo(tmp_path, side_file):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.jpg")
    assert describe_all([Described("a", path)], georeference=True)[0][0].georeference is None
    (tmp_path / side_file).write_text("2\n0\n0\n-2\n101\n499\n")
    for image in (describe(path), describe_all([Described("a", path)], georeference=True)[0][0]):
        assert image.georeference.transform[:6] == (2, 0, 100, 0, -2, 500)


def test_a_jpeg_keeps_the_mask_that_gdal_gave_it(tmp_path):
    expected = np.arange(40 * 60).reshape(40, 60) % 7 > 0
    with rasterio.open(write_raster(tmp_path / "a.tif", PIXELS), "r+") as file:
        file.write_mask(expected)
    copy_raster(tmp_path / "a.tif", tmp_path / "b.jpg", driver="JPEG")
    assert np.array_equal(read(tmp_path / "b.jpg").valid, expected)


@pytest.mark.parametrize("compress", [None, "deflate"])
@pytest.mark.parametrize("step", [2, 7, 16])
def test_a_wide_window_with_a_step_has_no_joints(tmp_path, compress, step):
    ramp = np.broadcast_to(np.arange(10_001, dtype=np.uint16), (20, 10_001))
    path = write_raster(tmp_path / "a.tif", ramp, tiled=True, compress=compress)
    window = Window(6, 0, 10_001, 20)
    ours, expected = (read(x, window, step).values[0, :, 0].astype(int) for x in (path, ramp))
    assert np.abs(ours - expected).max() <= max(1, step / 4)


@pytest.mark.parametrize("kind", ["alpha", "mask"])
def test_a_wide_window_with_a_step_keeps_its_mask(tmp_path, kind):
    pixels, expected = np.full((8, 9000, 4), 255, np.uint8), np.ones((8, 9000), bool)
    pixels[4:, 3000:8500, 3], expected[4:, 3000:8500] = 0, False
    path = write_raster(tmp_path / "a.tif", pixels[..., : 3 + (kind == "alpha")], tiled=True)
    if kind == "mask":
        with rasterio.open(path, "r+") as file:
            file.write_mask(expected)
    assert np.array_equal(read(path, step=2).valid, expected[::2, ::2])
