import os
import shutil
import sqlite3
import subprocess
import sys
import zipfile
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from helpers import UTM, write_raster

import aslant
from aslant.detection.journal import Journal, SceneResult
from aslant.detection.model_files import BUNDLED, load_runtime
from aslant.detection.scan import Scan
from aslant.detection.stamps import Stamp, stamp_of
from aslant.errors import OptionError, OutputError
from aslant.imagery import Image
from aslant.objects import Objects

pytestmark = pytest.mark.filterwarnings("ignore::aslant.AslantWarning")
STAMP, SOURCE = Stamp(b"scene", b"state"), SimpleNamespace(image=Image("a"))

# The command, ended as by SIGKILL when a function has been called so many times.
DYING = """
import os, sys
from pkgutil import resolve_name
from aslant.cli import main
owner, name, calls = resolve_name(sys.argv[1]), sys.argv[2], [None] * int(sys.argv[3])
real = getattr(owner, name)
def dying(*arguments):
    calls.pop()
    return real(*arguments) if calls else os._exit(9)
setattr(owner, name, dying)
main(sys.argv[4:])
"""


@pytest.fixture
def searched(monkeypatch):
    """The names of the scenes that are searched, rather than recalled."""
    names, finish = [], Scan.finish
    monkeypatch.setattr(
        Scan, "finish", lambda s, looks: names.append(s.source.image.name) or finish(s, looks)
    )
    return names


@pytest.mark.parametrize(
    ("moment", "left_to_do"),
    [("aslant.detection.scan:Scan finish 5", 2), ("aslant.files _replace 1", 0)],
    ids=["while searching", "while writing"],
)
def test_a_killed_command_loses_no_finished_scene(model, archive, searched, moment, left_to_do):
    command = [sys.executable, "-c", DYING, *moment.split(), "detect", "archive", "-o", "a.gpkg"]
    assert subprocess.run([*command, "--device", "cpu"]).returncode == 9
    assert not Path("a.gpkg").exists()

    with pytest.warns(aslant.AslantWarning, match=f"{6 - left_to_do} of the scenes were done"):
        resumed = model.detect(archive, output="a.gpkg")
    assert len(searched) == left_to_do
    assert {path.name for path in Path().iterdir()} == {".a.gpkg.journal", "a.gpkg", "archive"}
    resumed.save("resumed.csv")
    model.detect(archive).save("straight.csv")
    assert Path("resumed.csv").read_text() == Path("straight.csv").read_text()


def test_a_scene_is_recorded_while_a_later_one_is_still_read(model, archive, drawn, searched):
    write_raster("large.tif", drawn, **UTM)

    def interrupt(share):
        if share > 0.9:
            raise KeyboardInterrupt

    job = {"source": [archive / "0.tif", "large.tif"], "journal": "j", "window": 256}
    with pytest.raises(KeyboardInterrupt):
        model.detect(**job, progress=interrupt)
    model.detect(**job)
    assert searched == ["0", "large"]


@pytest.mark.parametrize("mosaic", [False, True])
def test_recalled_scenes_are_the_same(model, archive, searched, assert_same, mosaic):
    first = model.detect(archive, journal="j", mosaic=mosaic)
    searched.clear()
    assert_same(model.detect(archive, journal="j", mosaic=mosaic), first)
    assert searched == []


def test_notes_are_given_again(model, archive):
    for _ in range(2):
        with pytest.warns(aslant.AslantWarning, match="0.tif and 5 more: it has one band"):
            model.detect(archive, journal="j", bands=[1])


def test_only_what_is_new_changed_or_failed_is_searched(model, archive, searched, assert_same):
    (archive / "bad.tif").write_text("not yet an image")
    assert len(model.detect(archive, output="a.csv").failures) == 1
    before = (archive / "1.tif").stat()
    shutil.copyfile(archive / "0.tif", archive / "1.tif")  # of the same size
    os.utime(archive / "1.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    (archive / "2.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>7</NoDataValue></PAMRasterBand>'
        "</PAMDataset>"
    )
    (archive / "3.tif").rename(archive / "bad.tif")
    searched.clear()
    found = model.detect(archive, output="a.csv")
    assert sorted(searched) == ["1", "2", "bad"]
    assert_same(found, model.detect(archive))


@pytest.mark.parametrize(
    "change",
    [
        {"score": 0.5},
        {"classes": ["ship"]},
        {"bands": np.array([3, 2, 1])},
        {"nodata": 0},
        {"scale": 0.5},
        {"window": 256},
        {"overlap": 64},
        {"area": shapely.box(0, 0, 1e6, 9e6)},
        {"exclude": shapely.box(0, 0, 1, 1)},
        {"fresh": True},
    ],
    ids=lambda change: next(iter(change)),
)
def test_another_setting_searches_again(model, archive, searched, change):
    job = {"source": archive / "0.tif", "journal": "j", "area": shapely.box(0, 0, 1e6, 8e6)}
    for options in (job, job, job | change):
        model.detect(**options)
    assert searched == ["0", "0"]


def test_a_model_counts_by_its_content_when_it_was_loaded(model, archive, searched):
    copy = Path(shutil.copyfile(BUNDLED / "aerial/model.onnx", "model.onnx"))
    same = aslant.load(copy)
    copy.write_bytes(copy.read_bytes() + b"\x32\x01x")  # gives it a doc_string
    for loaded, total in ((model, 1), (same, 1), (aslant.load(copy), 2)):
        loaded.detect(archive / "0.tif", journal="j")
        assert len(searched) == total


def test_a_mistyped_option_does_not_cost_the_finished_scenes(model, archive, searched):
    model.detect(archive, journal="j")

    def interrupt(share):
        if len(searched) > 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.detect(archive, journal="j", score=0.9, progress=interrupt)
    searched.clear()
    model.detect(archive, journal="j")
    assert searched == []


def test_changes_show_through_vrts_and_zips(archive):
    rasterio.shutil.copy(archive / "0.tif", "inner.vrt", driver="VRT")
    Path("outer.vrt").write_text(
        Path("inner.vrt").read_text().replace("archive/0.tif", "inner.vrt")
    )
    names = "outer.vrt", "/vsizip/a.zip/0.tif", "GTIFF_DIR:1:archive/0.tif"

    def stamps(image):
        shutil.copyfile(archive / image, archive / "0.tif")
        with zipfile.ZipFile("a.zip", "w") as packed:
            packed.write(archive / "0.tif", "0.tif")
        return [stamp_of([Path(name)]) for name in names]

    for old, new in zip(stamps("1.tif"), stamps("2.tif"), strict=True):
        assert old.scene == new.scene and old.state != new.state


def test_what_could_change_unseen_is_searched_every_time(model, archive, drawn, searched):
    with (
        rasterio.MemoryFile((archive / "0.tif").read_bytes(), filename="m.tif") as memory,
        rasterio.open(archive / "1.tif") as dataset,
    ):
        for _ in range(2):
            with pytest.warns(aslant.AslantWarning, match="and 2 more: .* search it again"):
                model.detect([memory.name, dataset, drawn[:64]], journal="j")
    assert len(searched) == 6 and not Path("j").exists()


def test_no_journal_is_left_unasked_or_for_one_image(model, archive):
    in_memory = aslant.Model(load_runtime("aerial", "cpu"))
    assert len(in_memory.detect(archive)) == len(model.detect(archive)) > 0
    with pytest.raises(OptionError, match=r"aslant\.load"):
        in_memory.detect(archive, journal="j")
    model.detect(archive / "0.tif", output="one.csv")
    assert {path.name for path in Path().iterdir()} == {"archive", "one.csv"}


def test_a_folder_output_finds_its_journal_again(model, archive, searched):
    Path("mounted").mkdir()
    for folder in ("new", "new", "mounted", "mounted"):
        model.detect(archive, output=folder, format="dota")
    assert len(searched) == 12
    assert Path(".new.journal").exists() and Path("mounted/.aslant.journal").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("PRAGMA application_id = 1098083444; PRAGMA user_version = 2", "format 2; upgrade"),
        ("CREATE TABLE theirs (a)", "not a journal"),
        (None, "damaged, or not a journal"),
    ],
)
def test_other_files_are_refused_and_left_alone(model, archive, content, message):
    if content:
        with closing(sqlite3.connect("j")) as database:
            database.executescript(content)
    else:
        Path("j").write_text("somebody's notes")
    before = Path("j").read_bytes()
    with pytest.raises(OutputError, match=message):
        model.detect(archive, journal="j")
    assert Path("j").read_bytes() == before


def test_a_journal_is_neither_an_input_nor_the_output(model, archive):
    with pytest.raises(OutputError, match="is an input"):
        model.detect(archive, journal=archive / "0.tif")
    with pytest.raises(OutputError, match="two outputs"):
        model.detect(archive, output="a.gpkg", journal="a.gpkg")


def test_a_journal_serves_one_job_at_a_time(model, archive):
    model.detect(archive / "0.tif", journal="j")
    with closing(Journal(Path("j"), b"")), pytest.raises(OutputError, match="in use"):
        model.detect(archive, journal="j")


def test_the_output_is_written_even_if_no_journal_can_be(model, archive):
    Path(".a.csv.journal").mkdir()
    with pytest.warns(aslant.AslantWarning, match="cannot keep finished scenes"):
        found = model.detect(archive, output="a.csv")
    assert len(Path("a.csv").read_text().splitlines()) == len(found) + 1


def test_keypoints_are_kept_and_a_damaged_scene_is_not(tmp_path):
    objects = Objects.of(np.ones((2, 4, 2)), 0, ["ship"], [SOURCE.image])
    objects = replace(objects, keypoints=np.arange(12.0).reshape(2, 3, 2))
    with closing(Journal(tmp_path / "j", b"job")) as journal:
        journal.record(STAMP, SceneResult(objects, [], 1))
        assert np.array_equal(journal.recall(STAMP, SOURCE).objects.keypoints, objects.keypoints)
    with closing(sqlite3.connect(tmp_path / "j")) as database, database:
        database.execute("UPDATE scenes SET result = substr(result, 1, 50)")
    with closing(Journal(tmp_path / "j", b"job")) as journal:
        assert journal.recall(STAMP, SOURCE) is None


def test_format_1_is_read(tmp_path):
    header = (
        b'{"classes": ["ship"], "notes": ["dark"], "windows": 4, "columns": {'
        b'"corners": ["<f8", [1, 4, 2]], "labels": ["<i8", [1]], "scores": ["<f8", [1]], '
        b'"headings": ["<f8", [1]], "difficulty": ["|u1", [1]], "image_ids": ["<i8", [1]], '
        b'"lines": ["<i8", [1]], "keypoints": ["<f8", [1, 0, 2]]}}\n'
    )
    values = np.array([0, 0, 4, 0, 4, 2, 0, 2, 0, 0.5, 1.5], "<f8").tobytes() + bytes(17)
    with closing(sqlite3.connect(tmp_path / "j")) as database, database:
        database.executescript(
            "PRAGMA application_id = 1098083444; PRAGMA user_version = 1;"
            "CREATE TABLE scenes (job, scene, state, result, PRIMARY KEY (job, scene))"
        )
        row = b"job", *STAMP, zlib.compress(header + values)
        database.execute("INSERT INTO scenes VALUES (?, ?, ?, ?)", row)
    with closing(Journal(tmp_path / "j", b"job")) as journal:
        objects, notes, windows = journal.recall(STAMP, SOURCE)
    assert (notes, windows, objects.scores[0], objects.headings[0]) == (["dark"], 4, 0.5, 1.5)
    assert np.allclose(objects.boxes, [[2, 1, 4, 2, 0]])
