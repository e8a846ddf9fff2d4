import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import lxml.html
import numpy as np
import PIL.Image
import pytest
from trials import between, labelled, predicted

from aslant import evaluate
from aslant.evaluation import Protocol
from aslant.imagery import Image
from aslant.reports.report import Entry, Repair, write_report

HOSTILE = "<script>alert(1)</script>", '../x"><img src=x>'


def withheld(**options):
    rng = np.random.default_rng(0)
    truth = labelled(rng, **options)
    return predicted(rng, truth, np.where(between(truth, 30, 60), 0.1, 0.9))


def read(path):
    page = lxml.html.fromstring(Path(path).read_bytes())
    return page, page.xpath("//section/@id")


@pytest.fixture
def files(tmp_path):
    """Labels without images, and two sets of Task 1 files."""
    trial = withheld(classes=["ship"])
    for folder in ("labels", "weak", "even"):
        (tmp_path / folder).mkdir()
    for image, rows in trial.truth.rows_by_image():
        lines = [f"{' '.join(map(str, quad.flat))} ship 0\n" for quad in trial.truth.corners[rows]]
        (tmp_path / "labels" / f"{image.name}.txt").write_text("".join(lines))
    for name, found in (("weak", trial.found), ("even", trial.truth)):
        pairs = zip(found.image_ids, found.corners, strict=True)
        lines = [f"image{n} 0.9 {' '.join(map(str, quad.flat))}\n" for n, quad in pairs]
        (tmp_path / name / "Task1_ship.txt").write_text("".join(lines))


def test_a_report_without_images_leaves_the_json_as_it_is(aslant, files):
    command = "evaluate", "labels", "--predictions", "weak", "--json"
    run = aslant(*command, "--report", "r.html")
    assert run.out == aslant(*command).out and "weak: Weak from 30 to 60 degrees" in run.err
    page, sections = read("r.html")
    assert sections == ["scores", "classes", "angles", "curves", "confusion", "mistakes"]
    assert not page.xpath("//image") and "no pictures" in page.text_content()
    assert f"{100 * json.loads(run.out)['ap75']:.1f}" in page.xpath("//*[@id='scores']//td/text()")


def test_task_2_has_no_angles(aslant, files):
    run = aslant("evaluate", "labels", "--predictions", "weak", "--task", 2, "--report", "r.html")
    page, sections = read("r.html")
    assert "angles" not in sections and "Angle error" not in page.text_content()
    assert "Weak" not in run.err


def test_several_side_by_side(aslant, files):
    command = "evaluate", "labels", "--predictions", "weak", "--predictions", "even"
    scores = json.loads(aslant(*command, "--json", "--report", "r.html").out)
    assert scores["weak"]["ap50"] < scores["even"]["ap50"] == 1
    assert len(read("r.html")[0].xpath("//*[@id='curves']//g")) == 2
    assert aslant(*command).out.splitlines()[-1].split()[:3] == ["even", "1,000", "100.0"]
    assert list(evaluate("labels", predictions=["even", "even"])) == ["even (1)", "even (2)"]


@pytest.mark.parametrize(
    ("name", "cause"), [("r.txt", "must end in .html"), ("link.html", "not be overwritten")]
)
def test_bad_targets_are_refused(aslant, files, name, cause):
    Path("link.html").hardlink_to("labels/image0.txt")
    run = aslant("evaluate", "labels", "--predictions", "weak", "--report", name)
    assert run.code == 1 and cause in run.err and not run.out


def test_a_run_folder_brings_its_curves(aslant, model, drawn):
    Path("run").mkdir()
    shutil.copy(model.path, "run")
    rows = [{"step": 1, "loss": 3}, {"step": 2, "loss": float("nan")}, {"step": 2, "ap50": 0.5}]
    Path("run/metrics.jsonl").write_text("\n".join(map(json.dumps, rows)) + '\n{"step": 3, "lo')
    PIL.Image.fromarray(drawn[:256, :256]).save("a.png")
    Path("a.txt").write_text("10 10 50 10 50 30 10 30 ship 0\n")
    run = aslant("evaluate", "a.txt", "-m", "run", "--device", "cpu", "--report", "r.html")
    assert "metrics.jsonl: 1 of its lines cannot be read" in run.err
    page, _ = read("r.html")
    assert page.xpath("//*[@id='training']//figcaption/text()") == ["Validation AP50", "Loss"]
    assert page.xpath("//image")


def test_the_command_survives_a_shell(tmp_path):
    options = {"class_field": "a b", "heading": True, "format": None, "bands": [3, 2, 1]}
    repair = Repair("it's $here", "runs/a.safetensors", options)
    [review] = write_report(tmp_path / "r.html", [Entry(withheld(), repair=repair)], Protocol())
    assert shlex.split(read(tmp_path / "r.html")[0].findtext(".//pre")) == [
        *("aslant", "train", "it's $here", "-o", str(Path("runs/a-repaired"))),
        *("--from", "runs/a.safetensors", "--focus=30:60"),
        *("--class-field=a b", "--heading", "--bands=3,2,1"),
    ]
    assert review.advice[-1].strip() == review.command


def test_in_a_browser_names_stay_text_and_nothing_is_fetched(tmp_path):
    browsing = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    PIL.Image.new("RGB", (400, 400), "navy").save(tmp_path / "a.png")
    trial = withheld(classes=HOSTILE)
    images = tuple(Image(f"{HOSTILE[1]}{n}", tmp_path / "a.png") for n in range(40))
    found, truth = (replace(side, images=images) for side in (trial.found, trial.truth))
    trials = [replace(trial, name=name, found=found, truth=truth) for name in HOSTILE]
    history, report = [{"step": 1, f"loss_{HOSTILE[0]}": 1}], tmp_path / "r.html"
    write_report(report, [Entry(t, None, history, Repair(*HOSTILE)) for t in trials], Protocol())
    complaints, requests = [], []
    with browsing.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert page.locator("script, img").count() == 0
        assert page.locator("h1").inner_text() == " · ".join(HOSTILE)
        assert set(page.locator(".gallery b").all_inner_texts()) == set(HOSTILE)
        assert page.locator(".gallery image").count() == 24
    assert not complaints
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
