import json
import os
import subprocess
import sys
from pathlib import Path

import pyogrio
import pytest
from helpers import UTM, write_raster
from PIL import Image

from aslant.detection.model_files import BUNDLED


@pytest.fixture
def inputs(tmp_path, drawn):
    write_raster(tmp_path / "good.tif", drawn, **UTM)
    write_raster(tmp_path / "two.tif", drawn[..., :2], **UTM)
    Image.fromarray(drawn).save(tmp_path / "plain.png", compress_level=1)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "good.tif").read_bytes()[:900_000])
    (tmp_path / "text.tif").write_text("not an image")
    (tmp_path / "empty.tif").touch()
    (tmp_path / "link.csv").symlink_to("good.tif")
    (tmp_path / "nothing").mkdir()
    for suffix in ("onnx", "safetensors"):
        (tmp_path / f"cut.{suffix}").write_bytes(
            (BUNDLED / f"aerial/model.{suffix}").read_bytes()[:99_999]
        )


def test_demo(aslant):
    run = aslant("demo")
    assert run.code == 0 and "drawing" in run.out and "30  ship" in run.out
    assert len(json.loads(Path("aslant-demo/drawn-scene.geojson").read_text())["features"]) == 39
    assert Image.open("aslant-demo/drawn-scene-detections.png").width == 1024


def test_the_marina(aslant, data):
    run = aslant("detect", data / "geotiff/marina.tif", "-o", "boats.gpkg", "--classes", "ship")
    info = pyogrio.read_info("boats.gpkg")
    assert (run.code, run.err, info["crs"]) == (0, "", "EPSG:2154")
    assert 150 < info["features"] < 185 and f"{info['features']}  ship" in run.out


def test_every_odd_raster_is_searched(aslant, data):
    run = aslant(
        "detect", data / "geotiff", "-o", "all.csv", "--bands", "1", "--preview", "pictures"
    )
    assert run.code == 0 and len(list(Path("pictures").iterdir())) == 13


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.tif -o out.csv", "missing.tif: No such file"),
        ("cut.tif -o out.gpkg", "cut.tif: truncated or damaged"),
        ("text.tif -o out.geojson", "text.tif: not an image"),
        ("empty.tif -o out.csv", "empty.tif: the file is empty"),
        ("two.tif -o out.csv", "two.tif: has 2 bands"),
        ("nothing -o out.csv", "nothing: no images"),
        ("good.tif -o out.xyz", "out.xyz: unknown suffix"),
        ("good.tif -o out.csv --format kml", "unknown format 'kml'"),
        ("good.tif -o text.tif/out.csv", "out.csv: cannot be written"),
        ("good.tif -o nothing --format csv", "nothing: is a folder"),
        ("plain.png -o out.geojson", "plain.png: has no CRS"),
        ("good.tif plain.png -o out.txt", "out.txt: dota takes a file an image"),
        ("good.tif -o link.csv", "link.csv: is an input"),
        ("plain.png -o out.csv --preview plain.png", "plain.png: is an input"),
        ("good.tif -o out.csv --preview out.gif", "out.gif: a picture's name must end"),
        ("good.tif -o out.csv -m cut.onnx", "cut.onnx: damaged"),
        ("good.tif -o out.csv -m cut.safetensors", "cut.safetensors: damaged"),
        ("good.tif -o out.csv -m orbital", "orbital: no such file, and not a bundled model"),
        ("good.tif -o out.csv --area text.tif", "text.tif: cannot be read as a GIS file"),
        ("good.tif -o out.csv --score 25", "score must be from 0 to 1"),
        ("good.tif -o out.csv --bands rgb", "--bands takes numbers"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(aslant, tmp_path, arguments, message):
    before = {path: path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()}
    run = aslant("detect", *arguments.split())
    assert run.code == 1 and run.out == ""
    assert run.err.count("\n") == 1 and message in run.err
    assert {path: path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.usefixtures("inputs")
def test_one_bad_image_is_reported_and_the_rest_are_done(aslant):
    run = aslant("detect", "cut.tif", "good.tif", "-o", "out.gpkg")
    assert run.code == 1 and "cut.tif: truncated" in run.err
    assert pyogrio.read_info("out.gpkg")["features"] == 39


@pytest.mark.usefixtures("inputs")
def test_task_files_go_down_to_a_low_score_and_can_be_evaluated(aslant):
    aslant("detect", "good.tif", "-o", "labels", "--format", "dota")
    aslant("detect", "good.tif", "-o", "task1.zip")
    scores = json.loads(aslant("evaluate", "labels", "--predictions", "task1.zip", "--json").out)
    assert scores["predictions"] > 39 and scores["ap50"] == scores["classes"]["ship"]["ap"] == 1
    table = aslant(
        "evaluate", "labels", "--predictions", "task1.zip", "--11-point", "--task", "2"
    ).out
    assert "DOTA Task 2" in table and "11-point" in table and "100.0" in table


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "aslant", "detect", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--mosaic" in run.stdout and "numpy" not in run.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_long_work_shows_a_bar_on_a_terminal():
    import pty

    reader, terminal = pty.openpty()
    script = (
        "import time; from aslant.cli.console import progress_bar\n"
        "with progress_bar('Detecting') as update: time.sleep(1.05); update(0.5)"
    )
    subprocess.run(
        [sys.executable, "-c", script], stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    os.close(terminal)
    assert b"50%" in os.read(reader, 65536)


@pytest.mark.usefixtures("inputs")
def test_detect_then_inspect_convert_and_evaluate(aslant):
    assert aslant("detect", "good.tif", "-o", "found/a.xml").code == 0
    run = aslant("inspect", "found", "--images", "good.tif", "--sheet", "sheet.jpg")
    assert (
        "cvat: 39 objects" in run.out
        and "30 with a heading" in run.out
        and Path("sheet.jpg").exists()
    )
    options = "--to coco --tile 512 --scales 1,1.25 --images good.tif"
    assert "in 15 tiles" in aslant("convert", "found", "tiles", *options.split()).out
    scores = json.loads(aslant("evaluate", "tiles", "-m", "aerial", "--json").out)
    assert scores["images"] == 1 and scores["ap50"] > 0.97
