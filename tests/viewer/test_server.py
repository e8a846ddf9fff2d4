import json
import signal
import subprocess
import sys
from http.client import HTTPConnection
from io import BytesIO
from urllib.parse import urlsplit

import numpy as np
import PIL.Image
import pytest
import rasterio
from helpers import UTM, write_raster

import aslant
from aslant.reports.viewer.overlay import Role

BOX = (100, 100, 80, 20, 0)


def get(url, route="", host=None):
    """The status and body. The route is sent as it is, from the root if it starts with a slash."""
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc)
    path = route if route.startswith("/") else address.path + route
    connection.request("GET", path, headers={} if host is None else {"Host": host})
    with connection.getresponse() as response:
        result = response.status, response.read()
    connection.close()
    return result


def shapes(viewer, image=0):
    status, body = get(viewer.url, f"images/{image}/shapes")
    assert status == 200, body
    return np.frombuffer(body, "<f4")[1:].reshape(-1, 12)


def roles(viewer, image=0):
    return shapes(viewer, image)[:, 10].tolist()


def pixels(viewer, route):
    return np.asarray(PIL.Image.open(BytesIO(get(viewer.url, f"images/0/pixels/{route}")[1])))


@pytest.fixture
def found(tmp_path, write_objects):
    return write_objects(tmp_path / "found.csv", ("scene", "ship", 0.9, BOX))


def test_a_foreign_host_is_refused(view, grey, found):
    url = view(grey(), found).url
    assert urlsplit(url).hostname == "127.0.0.1"
    for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80", ""):
        assert get(url, "contents", host)[0] == 403
    assert get(url, "contents", "localhost:9000")[0] == 200  # as through an SSH tunnel


def test_only_the_given_inputs_are_served(view, grey, found):
    other = grey("other.tif")
    url = view(grey(), found).url
    for route in ("/", "/contents", "/images/0/shapes", f"/{'0' * 24}/contents"):
        assert get(url, route)[0] == 403
    for route in (
        "../server.py",
        "%2e%2e/server.py",
        "leaflet/../../server.py",
        "found.csv",
        f"images/{other}",
        "images/1/description",
        "images/-1/description",
        "images/0/shapes/1",
        "images/0/pixels/0/1/0",
        "images/0/pixels/999999999/0/0",
    ):
        assert get(url, route)[0] == 404, route


def test_tiles_and_strips_hold_the_right_pixels_in_one_tone(view, tmp_path, found):
    ramp = np.tile(np.linspace(1, 4000, 5000).astype(np.uint16), (600, 1))
    ramp[:, :100] = 0
    viewer = view(write_raster(tmp_path / "scene.tif", ramp, nodata=0, tiled=True, **UTM), found)
    assert json.loads(get(viewer.url, "images/0/description")[1])["topLevel"] == 1
    overview, last = pixels(viewer, "1/0/0"), pixels(viewer, "0/9/1")
    assert overview.shape == (300, 2500, 2) and last.shape == (88, 392)
    assert not overview[:, :50, 1].any() and overview[:, 50:, 1].all()
    assert np.abs(overview[-1, 2304:, 0].astype(int) - last[-1, ::2]).max() <= 2
    assert last.min() > 200


def test_verdicts_follow_the_rules_of_evaluate(view, grey, tmp_path, write_objects):
    scene = grey()
    (tmp_path / "scene.txt").write_text(
        "60 90 140 90 140 110 60 110 ship 0\n"
        "60 190 140 190 140 210 60 210 ship 0\n"
        "60 290 140 290 140 310 60 310 ship 1\n"
    )
    found = write_objects(
        tmp_path / "found.csv",
        ("scene", "ship", 0.5, BOX),  # a second box on one label
        ("scene", "ship", 0.75, (104, 100, 80, 20, 0)),
        ("scene", "ship", 0.9, (100, 200, 80, 20, 45)),  # turned too far
        ("scene", "ship", 0.9, (100, 300, 80, 20, 0)),  # on a difficult label
        ("scene", "plane", 0.9, BOX),
    )
    table = shapes(view(scene, found, labels=tmp_path / "scene.txt"))
    expected = "FALSE_ALARM HIT FALSE_ALARM UNSCORED UNSCORED WANTED WANTED DIFFICULT"
    assert [Role(role).name for role in table[:, 10]] == expected.split()
    assert table[5:7, 8].tolist() == [0.75, -1]


def test_a_folder_brings_its_labels_and_survives_a_bad_image(view, grey, tmp_path, write_objects):
    grey("set/a.tif"), grey("set/b.tif"), grey("set/c.tif")
    (tmp_path / "set/d.tif").write_text("not an image")
    for name in "ab":
        (tmp_path / f"set/{name}.txt").write_text("60 90 140 90 140 110 60 110 ship 0\n")
    found = write_objects(tmp_path / "found.csv", ("a", "ship", 0.9, BOX), ("c", "ship", 0.9, BOX))
    viewer = view(tmp_path / "set", found)
    status, message = get(viewer.url, "images/3/description")
    assert status == 422 and b"d.tif: not an image" in message
    assert [roles(viewer, image) for image in range(3)] == [
        [Role.HIT, Role.WANTED],
        [Role.WANTED],
        [Role.DETECTION],  # nobody labelled this one, so it is no false alarm
    ]


def test_labels_in_place_of_detections_are_shown_alone(view, grey, tmp_path, write_objects):
    labels = write_objects(tmp_path / "labels.csv", ("scene", "ship", "", BOX))
    assert roles(view(grey(), labels)) == [Role.LABEL]


def test_namesakes_get_their_own_labels(view, grey, tmp_path, found):
    for split, count in (("train", 1), ("val", 2)):
        scene = grey(f"{split}/scene.tif")
        scene.with_suffix(".txt").write_text("60 90 140 90 140 110 60 110 ship 0\n" * count)
    viewer = view(scene, found, labels=tmp_path, format="dota")
    assert roles(viewer).count(Role.WANTED) == 2


def test_without_detections_the_model_runs(view, model, drawn, tmp_path):
    scene = write_raster(tmp_path / "scene.tif", drawn[:512, :512], **UTM)
    expected = model.detect(scene)
    expected.save(tmp_path / "found.gpkg")
    with rasterio.open(scene) as dataset:
        ways = [(scene, None), (dataset, None), (expected, None), (scene, tmp_path / "found.gpkg")]
        for source, detections in ways:
            runs = detections is None and source is not expected
            viewer = view(source, detections, model=model if runs else None)
            classes = json.loads(get(viewer.url, "contents")[1])["classes"]
            table = shapes(viewer)
            shown = table[[row[8] >= classes[int(row[9])]["start"] for row in table]]
            assert len(shown) > 0
            assert np.allclose(shown[:, :2], expected.corners[:, 0], atol=0.01)
            assert [classes[int(n)]["name"] for n in shown[:, 9]] == expected.names.tolist()


def test_bad_input_is_one_line(view, grey, found, tmp_path):
    scene = grey()
    taken = urlsplit(view(scene, found).url).port
    for given, options, message in [
        ([tmp_path / "none.tif", found], {}, "none.tif: No such file"),
        ([scene, tmp_path / "none.csv"], {}, "none.csv: no such file"),
        ([grey("other.tif"), found], {}, "found.csv: is for other images; it has 'scene'"),
        ([scene, found], {"model": "aerial"}, "either detections to show, or a model"),
        ([scene, found], {"score": 25}, "from 0 to 1"),
        ([scene, found], {"port": taken}, f"cannot listen on port {taken}"),
    ]:
        with pytest.raises(aslant.AslantError, match=message):
            view(*given, **options)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_prints_its_address_and_stops_at_ctrl_c(grey, found):
    # A shell starts background jobs with SIGINT ignored.
    program = "import signal as s, aslant.cli as c; s.signal(2, s.default_int_handler); c.main()"
    command = [sys.executable, "-c", program, "view", grey(), found, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert json.loads(get(url, "contents")[1])["images"] == ["scene"]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
