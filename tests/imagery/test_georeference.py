import numpy as np
import pyproj
import pytest
from helpers import UTM, degrees, write_raster
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine

from aslant import geometry
from aslant.imagery.headers import describe
from aslant.objects import Objects

GEOD = pyproj.Geod(ellps="WGS84")
BLANK = np.zeros((200, 200), np.uint8)


def boat_in(tmp_path, heading=0.0, **place):
    """A 40 x 10 px box at (100, 50), along x."""
    image = describe(write_raster(tmp_path / "a.tif", BLANK, **place))
    corners = geometry.to_corners(degrees((100, 50, 40, 10, 0)), [heading])
    return Objects.of(corners, 0, ["boat"], [image], headings=heading)


def sizes(objects):
    return [float(column[0]) for column in objects.measures[1:]]


def test_web_mercator_units_are_not_metres(data):
    place = describe(data / "geotiff/cogeo.tif").georeference
    assert place.metres_per_pixel(512, 512) == pytest.approx((0.47, 0.47), abs=0.005)


def test_bearing_is_from_true_north_not_grid_north(tmp_path):
    boat = boat_in(tmp_path, crs="EPSG:32631", transform=Affine(0.5, 0, 700_000, 0, -0.5, 7e6))
    factors = pyproj.Proj("EPSG:32631").get_factors(*boat.measures.lon_lat[0].mean(0))
    expected = (
        20 / factors.parallel_scale,
        5 / factors.parallel_scale,
        90 + factors.meridian_convergence,
    )
    assert factors.meridian_convergence > 3
    assert sizes(boat) == pytest.approx(expected, abs=0.001)


def test_without_a_heading_the_bearing_is_the_long_side_below_180(tmp_path):
    assert sizes(boat_in(tmp_path, np.pi, **UTM))[2] == pytest.approx(270, abs=0.01)
    assert sizes(boat_in(tmp_path, np.nan, **UTM))[2] == pytest.approx(90, abs=0.01)


def test_geographic_pixels_are_not_square(tmp_path):
    boat = boat_in(tmp_path, crs="EPSG:4326", transform=Affine(1e-5, 0, 10, 0, -1e-5, 60))
    assert sizes(boat) == pytest.approx([40 * 0.558, 10 * 1.114, 90], abs=0.01)
    assert boat.measures.lon_lat[0].mean(0) == pytest.approx([10.001, 59.9995], abs=1e-9)


def test_a_rotated_transform_with_oblong_pixels(tmp_path):
    transform = Affine.translation(500_000, 5e6) @ Affine.rotation(30) @ Affine.scale(0.1, -2)
    boat = boat_in(tmp_path, crs="EPSG:32631", transform=transform)
    assert boat.map_corners()[0] == pytest.approx(
        np.array([transform @ tuple(c) for c in boat.corners[0]])
    )
    assert sizes(boat) == pytest.approx(
        [20, 4, 60], abs=0.01
    )  # the short side is long on the ground


@pytest.mark.parametrize("across", [2, 4])
def test_control_points(tmp_path, across):
    steps = np.linspace(0, 200, across)
    points = [GroundControlPoint(y, x, *(UTM["transform"] @ (x, y))) for x in steps for y in steps]
    boat, expected = boat_in(tmp_path, gcps=points, crs=UTM["crs"]), boat_in(tmp_path, **UTM)
    assert boat.map_corners() == pytest.approx(expected.map_corners(), abs=1e-4)


def test_rpcs_at_the_scenes_mean_height(tmp_path):
    one, lon, lat, height = np.eye(20)[:4]
    rpcs = RPC(
        **{"height_off": 900, "height_scale": 100, "lat_off": 45, "lat_scale": 0.001},
        **{"long_off": 7, "long_scale": 0.001, "line_off": 99.5, "line_scale": 100},
        **{"samp_off": 99.5, "samp_scale": 100, "samp_num_coeff": list(lon + 0.1 * height)},
        **{"line_num_coeff": list(-lat), "line_den_coeff": list(one), "samp_den_coeff": list(one)},
    )
    boat = boat_in(tmp_path, rpcs=rpcs)  # RPCs count from the centre of the first pixel
    assert boat.measures.lon_lat[0].mean(0) == pytest.approx([7, 45.0005], abs=1e-7)
    assert sizes(boat)[0] == pytest.approx(GEOD.inv(7, 45, 7.0004, 45)[2], abs=0.01)


def test_without_a_crs_there_are_no_metres(tmp_path):
    boat = boat_in(tmp_path, transform=UTM["transform"])
    assert np.isnan(sizes(boat)).all() and np.isfinite(boat.map_corners()).all()
