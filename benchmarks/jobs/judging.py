"""`evaluate`, its report, and `view` up to the first picture."""

from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from common import data_folder

from jobs import Job, kept
from jobs.detecting import SIDES, TILED, yolo, yolo_for_openvino
from jobs.label_sets import CLASSES, SIZES, pictures, scene


@kept
def validation_tiles(folder, count):
    import tempfile

    import aslant

    yolo_for_openvino(512)
    source = data_folder() / "dota-tiles/val"
    images = sorted((source / "images").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        (links := Path(scratch, "val")).mkdir()
        for image in images[:: len(images) // count][:count]:
            for file in (image, source / "labelTxt" / f"{image.stem}.txt"):
                (links / file.name).symlink_to(file)
        aslant.convert(scratch, folder / "tiles", "yolo")
    with (folder / "tiles/data.yaml").open("a") as description:
        description.write("train: images/val\n")  # the peer insists on one, and does not read it


@kept
def predicted(folder, count):
    """Labels, and as Task 1 files two predictions for each, a few pixels off."""
    from dataclasses import replace

    import numpy as np

    import aslant
    from aslant.labels.writing import Output

    (folder / "labels").symlink_to(pictures("dota", count))
    labels, rng = aslant.read_labels(folder / "labels"), np.random.default_rng(0)
    found = labels[np.repeat(np.arange(count), 2)]
    corners = found.corners + rng.normal(0, 2, (len(found), 1, 2))
    found = replace(found, corners=corners, scores=rng.random(len(found)))
    Output(folder / "results", "task1").save(found)


@kept
def detections_on_scene(folder, count):
    from aslant.labels.writing import Output
    from jobs.label_writing import detections

    (folder / "scene.tif").symlink_to(scene("dota", count) / "scene.tif")
    Output(folder / "found.gpkg", None).save(detections(scene("dota", count)))


def evaluating(data, **options):
    import aslant

    return partial(aslant.evaluate, data, aslant.load(), **options)


def scoring(data, **options):
    from aslant import evaluate

    return partial(evaluate, data / "labels", predictions=data / "results", **options)


def yolo_validation(data, plots=False):
    options = {"data": data / "data.yaml", "imgsz": 512, "project": Path.cwd(), "plots": plots}
    return partial(yolo(512).val, **options)


def devkit(data):
    """AP50 alone, where Aslant gives ten thresholds, sizes and angles."""
    from dotadevkit.evaluate.task1 import voc_eval

    labels, listing = data / "labels/labelTxt", Path("images.lst")
    listing.write_text("".join(f"{file.stem}\n" for file in labels.iterdir()))
    files = f"{data}/results/Task1_{{}}.txt", f"{labels}/{{}}.txt", listing
    return lambda: [voc_eval(*files, name, 0.5, False) for name in CLASSES]


def first_view(url):
    """Asks for what the page needs first: every object, and the top of the overview."""
    import json

    def get(route):
        return build_opener(ProxyHandler({})).open(f"{url}images/0/{route}").read()

    get("shapes"), get(f"pixels/{json.loads(get('description'))['topLevel']}/0/0")


def viewing(*paths):
    from aslant import view

    return lambda: first_view(view(*paths, browser=False).url)


TILES = 9, 90, 900
RESULTS = "evaluate {}/labels --predictions {}/results"
JOBS = [
    Job(
        "evaluate -m",
        "evaluate {} -m aerial",
        evaluating,
        validation_tiles,
        TILES,
        "tiles",
        {"Ultralytics": yolo_validation},
    ),
    Job(
        "evaluate -m --report",
        "evaluate {} -m aerial --report report.html",
        partial(evaluating, report="report.html"),
        validation_tiles,
        TILES,
        "tiles",
        {"Ultralytics": partial(yolo_validation, plots=True)},
    ),
    Job(
        "evaluate --predictions",
        RESULTS,
        scoring,
        predicted,
        SIZES,
        "objects",
        {"dotadevkit": devkit},
    ),
    Job(
        "evaluate --predictions --report",
        f"{RESULTS} --report report.html",
        partial(scoring, report="report.html"),
        predicted,
        SIZES,
        "objects",
    ),
    Job(
        "view, running the model",
        "view {} --no-browser",
        viewing,
        TILED,
        SIDES,
        "px",
        visit=first_view,
    ),
    Job(
        "view a GeoPackage",
        "view {}/scene.tif {}/found.gpkg --no-browser",
        lambda data: viewing(data / "scene.tif", data / "found.gpkg"),
        detections_on_scene,
        SIZES,
        "objects",
        visit=first_view,
    ),
]
