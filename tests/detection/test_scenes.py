import json
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from helpers import UTM, share_found, write_raster
from PIL import Image
from rasterio.transform import Affine

from aslant import AslantWarning, geometry
from aslant.errors import ImageError, LabelError, OptionError
from aslant.imagery.raster import RasterSource


@pytest.fixture(scope="module")
def reference(model, drawn):
    return model.detect(drawn)


@pytest.fixture
def harbour(tmp_path, drawn):
    return write_raster(tmp_path / "harbour.tif", drawn, **UTM)


@pytest.fixture
def reads(monkeypatch):
    """The windows that get read from files."""
    windows, read = [], RasterSource.read
    monkeypatch.setattr(RasterSource, "read", lambda s, w, *a: windows.append(w) or read(s, w, *a))
    return windows


def on_map(left, top, right, bottom):
    return shapely.box(*(UTM["transform"] @ (left, bottom)), *(UTM["transform"] @ (right, top)))


def write_polygons(path, named):
    """GeoJSON in longitude and latitude, so in another CRS than the raster."""
    to_lon_lat = pyproj.Transformer.from_crs(UTM["crs"], 4326, always_xy=True).transform
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": shapely.transform(shape, to_lon_lat, interleaved=False).__geo_interface__,
        }
        for name, shape in named.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_the_drawn_objects_are_found_with_headings_where_they_have_a_front(reference):
    assert reference.counts() == {"ship": 30, "storage-tank": 6, "tennis-court": 3}
    assert np.array_equal(np.isfinite(reference.headings), reference.names == "ship")
    assert (np.diff(reference.scores) <= 0).all()
    assert reference.boxes == pytest.approx(geometry.normalise(reference.boxes))


def test_files_datasets_and_arrays_agree(model, harbour, reference):
    with rasterio.open(harbour) as dataset:
        for given in (harbour, str(harbour), dataset, dataset.read()):
            assert np.array_equal(model.detect(given).corners, reference.corners)


def test_one_model_serves_several_threads(model, drawn, reference):
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(model.detect, [drawn] * 6):
            assert np.array_equal(found.corners, reference.corners)


@pytest.mark.parametrize("shape", [(1, 1), (5, 700), (33, 31)])
def test_tiny_and_thin_images(model, shape):
    assert len(model.detect(np.full((*shape, 3), 90, np.uint8))) == 0


def test_classes_and_score_select_a_subset(model, drawn, reference):
    chosen = model.detect(drawn, classes="ship", score=0.7)
    expected = reference[(reference.names == "ship") & (reference.scores >= 0.7)]
    assert len(chosen) and chosen.corners == pytest.approx(expected.corners, abs=1e-3)
    with pytest.raises(OptionError, match="choose from plane, ship"):
        model.detect(drawn, classes=["boat"])


@pytest.mark.parametrize("factors", [(0.4, 0.4), (4, 4), (1, 0.5)])
def test_other_resolutions_are_resampled_and_said_so(model, tmp_path, drawn, reference, factors):
    size = round(1024 * factors[0]), round(768 * factors[1])
    pixels = np.asarray(Image.fromarray(drawn).resize(size))
    transform = UTM["transform"] @ Affine.scale(1024 / size[0], 768 / size[1])
    path = write_raster(tmp_path / "a.tif", pixels, crs=UTM["crs"], transform=transform)
    with pytest.warns(AslantWarning, match="a.tif: .* resampled to 0.24 m"):
        found = model.detect(path)
    assert share_found(reference.boxes, geometry.from_corners(found.corners / factors), 0.6) > 0.9
    courts = found[found.names == "tennis-court"]
    assert courts.lengths == pytest.approx([24] * 3, rel=0.1)
    with warnings.catch_warnings(action="error", category=AslantWarning):
        model.detect(path, scale=1)


def test_hopelessly_coarse_rasters_are_not_enlarged(model, data):
    with pytest.warns(AslantWarning, match="too far to resample"):
        model.detect(data / "geotiff/world.rgb.tif")


def test_nothing_is_found_under_a_mask_and_empty_windows_are_skipped(
    model, drawn, reference, monkeypatch
):
    alpha = np.zeros(drawn.shape[:2], np.uint8)
    alpha[:, :350] = 1
    infer, _ = model._runtime.prepare(32, 32, 2, False)
    calls = []
    counting = lambda *_: (lambda *given: calls.append(1) or infer(*given), 2)  # noqa: E731
    monkeypatch.setattr(model._runtime, "prepare", counting)
    found = model.detect(np.dstack([drawn, alpha]), window=512)
    assert len(found) == (reference.boxes[:, 0] < 350).sum() > 0
    assert len(calls) == 4  # of six


def test_white_boats_survive_white_nodata(model, drawn):
    bright = np.clip(drawn * 1.08, 0, 255).astype(np.uint8)
    assert model.detect(bright, nodata=255).counts()["ship"] == 30


def test_a_raster_of_nodata(model, data):
    with pytest.warns(AslantWarning, match="every pixel is nodata"):
        assert len(model.detect(data / "geotiff/all-nodata.tif")) == 0


def test_area_reads_only_its_windows_and_counts_per_polygon(model, harbour, tmp_path, reads):
    named = {"=tanks": on_map(50, 130, 310, 370), "empty": on_map(0, 0, 50, 50)}
    found = model.detect(harbour, area=write_polygons(tmp_path / "a.geojson", named), window=512)
    assert found.counts() == {"storage-tank": 6}
    assert {window.left for window in reads} == {0}
    found.save_counts(tmp_path / "counts.csv")
    assert [line.split(",")[:3] for line in (tmp_path / "counts.csv").read_text().splitlines()] == [
        ["name", "polygon", "total"],
        ["'=tanks", "1", "6"],
        ["empty", "2", "0"],
    ]
    for name in ("counts.gpkg", "counts.geojson"):
        found.save_counts(tmp_path / name)
        meta, _, _, columns = pyogrio.raw.read(tmp_path / name)
        assert dict(zip(meta["fields"], columns, strict=True))["storage-tank"].tolist() == [6, 0]


def test_exclude_drops_objects_and_skips_covered_windows(model, harbour, reference, reads):
    found = model.detect(harbour, exclude=on_map(-9, -9, 700, 800), window=512)
    assert len(found) == (reference.boxes[:, 0] > 700).sum()
    assert min(window.left for window in reads) > 0


def test_polygons_that_cannot_apply_are_reported(model, harbour, drawn, tmp_path):
    far = write_polygons(tmp_path / "far.geojson", {"a": on_map(9000, 0, 9100, 100)})
    with pytest.warns(AslantWarning, match="far.geojson: leaves no part"):
        model.detect(harbour, area=far)
    with pytest.raises(ImageError, match="has no CRS"):
        model.detect(drawn, area=far)
    with pytest.raises(LabelError, match="holds a Point"):
        model.detect(harbour, area=shapely.Point(0, 0))


def test_a_boat_across_two_files_of_a_mosaic_counts_once(model, tmp_path, drawn, harbour):
    folder = tmp_path / "sheets"
    folder.mkdir()
    for left, right in ((0, 850), (850, 1024)):  # through the largest boat
        for top, bottom in ((0, 400), (380, 768)):
            transform = UTM["transform"] @ Affine.translation(left, top)
            sheet = drawn[top:bottom, left:right]
            write_raster(folder / f"{left}_{top}.tif", sheet, crs=UTM["crs"], transform=transform)
    far = UTM["transform"] @ Affine.translation(900_000, 0)
    write_raster(folder / "far.tif", drawn[:64, :64], crs=UTM["crs"], transform=far)
    found, whole = model.detect(folder, mosaic=True), model.detect(harbour)
    assert found.objects.map_corners() == pytest.approx(whole.objects.map_corners(), abs=1e-3)
    sizes = np.array([(image.width, image.height) for image in found.images])[found.image_ids]
    assert ((found.boxes[:, :2] >= 0) & (found.boxes[:, :2] <= sizes)).all()
    reduced = model.detect(folder, mosaic=True, scale=0.2, score=0.01)
    assert reduced.scores == pytest.approx(
        model.detect(harbour, scale=0.2, score=0.01).scores, abs=1e-3
    )


def test_files_that_make_no_mosaic(model, tmp_path, drawn, harbour):
    for place, cause in [
        ({}, "no map transform"),
        ({**UTM, "crs": "EPSG:32632"}, "CRS differs"),
        ({**UTM, "transform": UTM["transform"] @ Affine.scale(2)}, "differ in size"),
    ]:
        with pytest.raises(ImageError, match=f"odd.tif: .*{cause}"):
            model.detect([harbour, write_raster(tmp_path / "odd.tif", drawn, **place)], mosaic=True)


def test_a_folder_keeps_namesakes_apart_and_survives_a_bad_file(model, tmp_path, drawn):
    for name in ("a/x.png", "b/x.png", "b/y.PNG", "b/y.tif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(drawn[:384, :320]).save(tmp_path / name)
    (tmp_path / "a/bad.jpg").write_text("no image")
    (tmp_path / "a/._x.png").write_text("left by macOS")
    shares = []
    with pytest.warns(AslantWarning, match="bad.jpg: not an image"):
        found = model.detect([tmp_path, tmp_path / "a/x.png"], progress=shares.append)
    assert [image.name for image in found.images] == ["a_x", "b_x", "y.PNG", "y.tif"]
    assert np.bincount(found.image_ids).tolist() == [6] * 4 and len(found.failures) == 1
    assert shares == sorted(shares) and shares[-1] == 1


def test_threads_that_read_for_a_gpu_find_the_same(model, drawn, tmp_path, monkeypatch):
    write_raster(tmp_path / "tiled.tif", drawn * np.uint16(16), tiled=True)
    write_raster(tmp_path / "small.tif", drawn[:500, :500])
    expected = model.detect(tmp_path, window=512)
    monkeypatch.setattr(model._runtime, "device", "cuda")
    found = model.detect(tmp_path, window=512)
    assert len(found) > 30 and np.array_equal(found.corners, expected.corners)
