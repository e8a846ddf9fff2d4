import csv
import json
import zipfile
from dataclasses import replace

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from helpers import UTM, degrees
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import Affine

from aslant import AslantWarning, geometry
from aslant.errors import OutputError
from aslant.files import atomic
from aslant.imagery import Georeference, Image
from aslant.labels.catalogue import WRITERS
from aslant.labels.own_geopackage import read_own_layer
from aslant.labels.reading import read_predictions
from aslant.labels.vector import read_layer, write_layer
from aslant.labels.writing import Output
from aslant.objects import Objects

CLASSES = ["cargo ship", '=1+1,"nan"/../x', "unseen"]


def found_in(*places):
    """A ship that heads east and a round thing, in each of some images."""
    boxes, headings = degrees((100, 50, 40, 10, 0), (20, 30, 9, 8, 70)), [0, np.nan]
    corners, columns = (
        geometry.to_corners(boxes, headings),
        {"scores": [0.9, 0.4], "headings": headings},
    )
    images = [Image(f"-é {n}", None, 200, 200, place) for n, place in enumerate(places)]
    return Objects.join(
        [Objects.of(corners, [0, 1], CLASSES, [i], **columns) for i in images], CLASSES
    )


FOUND = found_in(Georeference(**UTM))


def save(objects, path, name=None):
    Output(path, name).save(objects)
    return path


def test_geojson_follows_rfc_7946(tmp_path):
    collection = json.loads(
        save(FOUND, tmp_path / "a.geojson").read_text(), parse_constant=pytest.fail
    )
    assert set(collection) == {"type", "features"}
    ship, other = collection["features"]
    assert ship["properties"] == {
        **{"image": "-é 0", "class": "cargo ship", "score": 0.9, "heading": 0},
        **{"length_m": 10, "width_m": 2.5, "bearing_deg": 90},
    }
    assert other["properties"]["class"] == CLASSES[1] and other["properties"]["heading"] is None
    polygon = shapely.geometry.shape(ship["geometry"])
    centre = pyproj.Transformer.from_crs(32631, 4326, always_xy=True).transform(
        500_025, 4_999_987.5
    )
    assert polygon.exterior.is_ccw and polygon.centroid.coords[0] == pytest.approx(centre, abs=1e-7)


def test_geojson_is_cut_at_the_antimeridian(tmp_path):
    found = found_in(Georeference("EPSG:4326", Affine(1e-5, 0, 179.999, 0, -1e-5, 10)))
    ship = json.loads(save(found, tmp_path / "a.geojson").read_text())["features"][0]
    widths = np.ptp(shapely.bounds(shapely.geometry.shape(ship["geometry"]).geoms)[:, ::2], axis=1)
    assert widths == pytest.approx([2e-4, 2e-4])
    assert ship["properties"]["length_m"] == pytest.approx(43.86, abs=0.02)


@pytest.mark.parametrize(
    ("place", "fitting"), [(None, "csv"), (Georeference(None, Affine.scale(2)), "gpkg, csv")]
)
def test_pixels_are_never_passed_off_as_longitude_and_latitude(tmp_path, place, fitting):
    with pytest.raises(OutputError, match=f"write {fitting}, dota"):
        save(found_in(place), tmp_path / "a.geojson")
    assert not list(tmp_path.iterdir())


def test_geopackage_is_in_the_rasters_crs_and_keeps_other_layers(tmp_path):
    path = tmp_path / "project.gpkg"
    write_layer(
        path,
        path,
        "GPKG",
        "project",
        shapely.to_wkb([shapely.Point(1, 2)]),
        "Point",
        "EPSG:4326",
        {},
    )
    save(FOUND, save(FOUND, path))
    meta, _, shapes, columns = pyogrio.raw.read(path, "detections")
    assert meta["crs"] == UTM["crs"] and columns[1].tolist() == CLASSES[:2]
    assert shapely.from_wkb(shapes[0]).bounds == pytest.approx(
        (500_020, 4_999_986.25, 500_030, 4_999_988.75)
    )
    assert pyogrio.read_info(path, "project")["features"] == 1


def test_geopackage_of_two_zones(tmp_path):
    found = found_in(Georeference(**UTM), Georeference("EPSG:32632", UTM["transform"]))
    with pytest.warns(AslantWarning, match="differ in CRS"):
        meta, _, shapes, _ = pyogrio.raw.read(save(found, tmp_path / "a.gpkg"))
    assert meta["crs"] == "EPSG:4326"
    assert shapely.bounds(shapely.from_wkb(shapes))[:, 0] == pytest.approx([3, 3, 9, 9], abs=0.01)


@pytest.mark.parametrize(
    ("name", "format"), [("a.csv", None), ("a", "dota"), ("a", "task1"), ("a.zip", None)]
)
def test_predictions_round_trip_with_their_names_as_text(tmp_path, name, format):
    found = found_in(None, None)
    back = read_predictions(save(found, tmp_path / name, format))
    order = np.lexsort((-back.scores, back.image_ids))
    assert back.corners[order] == pytest.approx(found.corners, abs=0.006)
    assert back.names[order].tolist() == found.names.tolist()
    assert back.scores[order].tolist() == found.scores.tolist()
    assert [image.name for image in back.images] == ["-é 0", "-é 1"]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_csv_cells_are_not_formulas(tmp_path):
    ship, other = csv.DictReader(save(FOUND, tmp_path / "a.csv").read_text("utf-8").splitlines())
    assert (other["image"], other["class"], other["heading"]) == ("'-é 0", "'" + CLASSES[1], "")
    assert (ship["length_m"], ship["bearing_deg"], ship["w"]) == ("10.00", "90.0", "40.000")


def test_task_files_are_flat_and_one_a_class(tmp_path):
    with zipfile.ZipFile(save(FOUND, tmp_path / "a.zip", "task2")) as archive:
        assert len(archive.namelist()) == 3 and "/" not in "".join(archive.namelist())
        assert archive.read("Task2_unseen.txt") == b""
        assert (
            archive.read("Task2_cargo ship.txt").decode()
            == "-é 0 0.900000 80.00 45.00 120.00 55.00\n"
        )


@pytest.mark.parametrize("name", WRITERS)
def test_nothing_found_is_still_a_file(tmp_path, name):
    assert save(FOUND[:0], tmp_path / f"a.{name}", name).exists()


def test_detections_do_not_replace_labels(tmp_path):
    path = save(replace(FOUND, scores=FOUND.scores * np.nan), tmp_path / "a.txt")
    with pytest.raises(OutputError, match="left alone"):
        save(FOUND, path)
    assert save(FOUND, save(FOUND, tmp_path / "b.txt")).exists()
    with pytest.raises(OutputError, match="left alone"):  # it may have been corrected since
        save(FOUND, save(FOUND, tmp_path / "tool", "x-anylabeling"), "x-anylabeling")


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.filterwarnings("ignore::aslant.AslantWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_one_line_and_loses_nothing(tmp_path, name):
    resource = pytest.importorskip("resource")
    many, target = FOUND[np.arange(2000) % 2], tmp_path / f"a.{name}"
    many = many.with_corners(many.corners + np.random.default_rng(0).random((2000, 1, 2)))
    largest = max(
        len(file or "")
        for file in contents(save(many, tmp_path / "whole" / target.name, name).parent).values()
    )
    if WRITERS[name].replaces(tmp_path / "whole/a.dota/-é 0.txt"):
        save(FOUND, target, name)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (50, largest // 2, largest - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OutputError, match=f"a.{name}: cannot be written: [^\n]+$"):
                save(many, target, name)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert contents(tmp_path) == before


def test_our_own_geopackage_reads_as_it_does_through_ogr(tmp_path):
    found = replace(FOUND, difficulty=np.array([0, 1], np.uint8))
    own, other = read_own_layer(save(found, tmp_path / "a.gpkg")), read_layer(tmp_path / "a.gpkg")
    assert own.crs == other.crs and own.wkb.tolist() == other.wkb.tolist()
    assert set(own.fields) == {"image", "class", "score", "heading", "difficult"}
    for name, values in own.fields.items():
        np.testing.assert_array_equal(values, other.fields[name])


@given(st.floats(-180, 179), st.floats(-89.99, 89.99), st.floats(0, 6.28), st.floats(-6, -3))
def test_lengths_and_bearings_are_those_of_geodesics(lon, lat, heading, power):
    pixel = 10**power * min(1, (90 - abs(lat)) * 9)
    image = Image(
        "a", georeference=Georeference("EPSG:4326", Affine(pixel, 0, lon, 0, -pixel, lat))
    )
    corners = geometry.to_corners([[0, 0, 100, 0, heading]], [heading])
    measures = Objects.of(corners, 0, ["a"], [image], headings=heading).measures
    front, _, back, _ = measures.lon_lat[0]
    bearing, _, metres = pyproj.Geod(ellps="WGS84").inv(*back, *front)
    assert measures.length[0] == pytest.approx(metres, abs=1e-3)
    assert geometry.wrap_angle(measures.bearing - bearing, 360) == pytest.approx(0, abs=1e-3)
