"""Every page's examples run, in order, on drawn imagery under the names that the page uses."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import geopandas
import pytest
import shapely
from helpers import UTM, write_raster
from PIL import Image

import aslant
from aslant.api import training
from aslant.api.training_request import Request
from aslant.cli import main
from aslant.detection.model_files import BUNDLED
from aslant.reports.viewer.server import Viewer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^    aslant (?P<command>[^\n]*)|^```python\n(?P<code>.*?)```", re.M | re.S)
# The figures' commands need real data and minutes.
WITH_EXAMPLES = [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8")) and p.stem != "figures"]
TRAINING = "deploying", "methods", "report", "training"  # slow; the README has their main commands


@pytest.fixture(scope="module")
def files(tmp_path_factory, model, drawn):
    folder = tmp_path_factory.mktemp("files")
    for name in ("flight/a", "archive/a", "images/a", "more", "coast", "harbour"):
        (folder / name).parent.mkdir(exist_ok=True)
        found = model.detect(write_raster(folder / f"{name}.tif", drawn, **UTM))
    Image.fromarray(drawn).save(folder / "scene.png", compress_level=1)
    found.save(folder / "boats.gpkg")
    for name in ("results", "other-tool"):
        model.detect(folder / "flight/a.tif").save(folder / name, "task1")
    labels = [
        f"{' '.join(map(str, corners.flat))} {name} 0\n"
        for corners, name in zip(found.corners, found.names, strict=True)
    ]
    (folder / "harbour.txt").write_text("".join(labels))
    for split in ("my-labels/train/b", "my-labels/val/a", "DATA/train/b", "DATA/val/a"):
        (folder / split).parent.mkdir(parents=True)
        for suffix in (".tif", ".txt"):
            shutil.copy(folder / f"harbour{suffix}", folder / f"{split}{suffix}")
    for name, left, right in (("harbours.gpkg", 400, 1024), ("land.shp", 0, 300)):
        shape = shapely.box(*UTM["transform"] @ (left, 768), *UTM["transform"] @ (right, 0))
        geopandas.GeoSeries([shape], crs=UTM["crs"]).to_file(folder / name)
    shutil.copy(model.path, folder)
    return folder


def briefly(recipe, start, minutes, epochs, settings, *others):
    """Two steps, and a published network made narrow, with no download."""
    small = {"crop": 64, "batch": 2, "rate": 1e-6}
    if recipe is not None and (getattr(recipe, "name", recipe) != "default"):
        small, start = small | {"backbone": "plain", "width": 0.1, "depth": 0.1}, "scratch"
    return Request(recipe, start, None, 0.02, {**settings, **small}, *others)


def run_command(line, capsys):
    words, target = shlex.split(line, comments=True), None
    if ">" in words:
        *words, _, target = words
    if words[0] == "export":  # on 39 objects, a point of AP is chance
        words.append("--force")
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        main(words)
    printed = capsys.readouterr()
    assert not stop.value.code and printed.out, (line, printed.err)
    if target:
        Path(target).write_text(printed.out)


@pytest.mark.filterwarnings("ignore::aslant.AslantWarning")
@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=[pytest.mark.slow] * (p.stem in TRAINING)) for p in WITH_EXAMPLES],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, files, tmp_path, monkeypatch, capsys):
    text = page.read_text("utf-8")
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    for run in ("MODEL", "runs/a", "runs/b", "runs/first", "runs/boats"):
        if f"-o {run} " not in text:
            shutil.copytree(BUNDLED / "aerial", run)
    monkeypatch.setattr(training, "Request", briefly)
    monkeypatch.setattr(Viewer, "wait", Viewer.close)
    monkeypatch.setattr("aslant.api.viewing._open_in_browser", lambda url: None)
    names = {"aslant": aslant}
    for example in EXAMPLE.finditer(text):
        if "tcp://" in example[0]:  # tests/archives start a cluster of their own
            continue
        exec(example["code"], names) if example["code"] else run_command(example[1], capsys)
    if page.stem == "api":
        assert len(names["ships"]) == 30 and names["scores"].ap50 > 0.97


def test_the_command_reference_is_current():
    tool = runpy.run_path(ROOT / "tools/cli_reference.py")
    assert tool["PAGE"].read_text("utf-8") == tool["page"]()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / file if file else page).read_text("utf-8", "replace")
        headings = {
            re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-")
            for h in re.findall(r"^#+ (.*)", text, re.M)
        }
        assert not anchor or anchor in headings
