"""Headers that declare absurd sizes, scenes the size of a country, Ctrl-C and a full disk."""

import signal
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from helpers import UTM, seeds, write_raster
from hypothesis import given, settings
from PIL import Image

import aslant
from aslant.cli import main
from aslant.detection import selection
from aslant.detection.openvino_runtime import OpenVinoRuntime
from aslant.detection.scan import Scan
from aslant.detection.settings import Settings
from aslant.errors import ImageError, OutputError
from aslant.imagery import ReadOptions, open_source
from aslant.labels.polygons import Polygons

resource = pytest.importorskip("resource")


def png(path, side):
    Image.new("RGB", (8, 8)).save(path)
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])


def jpeg(path, side):
    Image.new("RGB", (8, 8), "teal").save(path)
    content = path.read_bytes()
    at = content.index(b"\xff\xc0") + 5
    path.write_bytes(content[:at] + struct.pack(">HH", side, side) + content[at + 4 :])


def empty_tiff(path, side, **layout):
    layout |= {"dtype": "uint8", "sparse_ok": True, "bigtiff": "yes", **UTM}
    rasterio.open(path, "w", "GTiff", side, side, 3, **layout).close()


def country(path, side, harbour=None):
    """A VRT that is empty but for a harbour in its top left corner."""
    source = f"<SimpleSource><SourceFilename>{harbour}</SourceFilename><SourceBand>%d</SourceBand>"
    rectangle = 'xOff="0" yOff="0" xSize="1024" ySize="768"'
    source += f"<SrcRect {rectangle}/><DstRect {rectangle}/></SimpleSource>"
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{n}">{source % n if harbour else ""}</VRTRasterBand>'
        for n in (1, 2, 3)
    )
    path.write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{bands}</VRTDataset>')
    return path


def test_absurd_headers_are_refused_under_a_cap_on_memory(tmp_path):
    png(tmp_path / "a.png", 2_000_000)
    png(tmp_path / "b.png", 900_000)
    png(tmp_path / "c.png", 100_000)
    jpeg(tmp_path / "d.jpg", 65_000)
    jpeg(tmp_path / "e.jpg", 5000)
    empty_tiff(tmp_path / "f.tif", 2_000_000, blockysize=64)
    empty_tiff(tmp_path / "g.tif", 100_000, tiled=True, blockxsize=32_768, blockysize=32_768)
    country(tmp_path / "h.vrt", 2_000_000_000)
    run = subprocess.run(
        [sys.executable, "-m", "aslant", "detect", tmp_path, "-o", tmp_path / "out.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30)),
        capture_output=True,
        text=True,
        timeout=60,
    )
    causes = (
        *("a.png: its PNG header", "b.png: declares 900,000 x", "c.png: truncated"),
        *("d.jpg: truncated", "e.jpg: truncated", "f.tif: declares 2,000,000 x"),
        *("g.tif: declares 100,000 x", "h.vrt: its 2,000,000,000 x"),
    )
    assert run.returncode == 1 and not (tmp_path / "out.csv").exists()
    for line, cause in zip(run.stderr.splitlines(), causes, strict=True):
        assert cause in line


def test_a_harbour_in_a_country_is_searched_but_not_cut_into_tiles(model, drawn, tmp_path):
    scene = country(tmp_path / "a.vrt", 20_000_000, write_raster(tmp_path / "b.tif", drawn))
    found = model.detect(scene, area=shapely.box(0, 0, 1024, 768), classes="ship")
    assert len(found) == 30
    found.save(tmp_path / "a.txt")
    with pytest.raises(ImageError, match=r"a\.vrt: would make over 1,000,000 tiles"):
        aslant.convert(tmp_path / "a.txt", tmp_path / "tiles", "dota", tile=1024)


@settings(max_examples=20)
@given(seeds)
def test_narrowing_down_loses_no_window(model, seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(500, 9000, 2)
    area = shapely.LineString(rng.uniform(-500, 9000, (4, 2))).buffer(rng.uniform(1, 300))
    blank = np.broadcast_to(np.uint8(0), (height, width, 3))
    asked = Settings(model.card, area=Polygons.of(area), window=128, overlap=32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "_BLOCKS_AT_FIRST", 4)
        scan = Scan(open_source(blank, "blank", ReadOptions()), asked)
    boxes = [shapely.box(*window.within(scan.scene.whole)) for window in scan.grid.windows]
    assert scan.wanted == np.flatnonzero(shapely.intersects(area, boxes)).tolist()


def test_sizes_that_take_turns_are_compiled_once(monkeypatch):
    runtime, compiled = OpenVinoRuntime(aslant.load("aerial", "cpu").path), []
    monkeypatch.setattr(runtime, "_compile", lambda size, _: compiled.append(size) or object())
    sizes = [(320, 32 * n) for n in range(10, 16)]
    for size in sizes * 3:
        runtime._variant(size, 2)
    assert compiled == sizes


def test_ctrl_c_keeps_the_finished_scenes(tmp_path, drawn, monkeypatch, capsys):
    for name in "ab":
        write_raster(tmp_path / f"{name}.tif", drawn, **UTM)
    command = ["detect", str(tmp_path), "-o", str(tmp_path / "out.csv")]
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(aslant.Detections, "save", lambda *_: signal.raise_signal(signal.SIGINT))
        main(command)
    assert capsys.readouterr().err == "stopped\n" and not (tmp_path / "out.csv").exists()
    with pytest.raises(SystemExit, match="0"):
        main(command)
    assert "2 of the scenes were done already" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["tiles", "crops", "preview.png", "demo"])
def test_pictures_on_a_full_disk_are_an_error_and_leave_nothing(model, drawn, tmp_path, output):
    found = model.detect(write_raster(tmp_path / "a.tif", drawn, **UTM))
    found.save(labels := tmp_path / "a.txt")
    write, limit = {
        "tiles": (lambda out: aslant.convert(labels, out, "dota", tile=256), 256 * 256 * 3),
        "crops": (found.save_crops, 1000),
        "preview.png": (found.save_preview, 100_000),
        "demo": (aslant.demo, drawn.size),
    }[output]
    before, usual = set(tmp_path.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        with pytest.raises(OutputError, match=f"{output}.*: cannot be written"):
            write(tmp_path / output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert set(filter(Path.is_file, tmp_path.rglob("*"))) == before
