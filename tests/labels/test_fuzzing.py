"""Damaged label files give sound objects or an `AslantError`, and nothing else."""

import csv
import json
import random
import re
import shutil
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import shapely
from helpers import UTM, write_raster

import aslant
from aslant.labels.catalogue import WRITERS
from aslant.labels.reading import read_predictions
from aslant.labels.writing import Output

ROUNDS = 25
WORDS = [
    *("", " ", "\n", "\r", "\0", ",", ";", '"', "'", "<", "[", "{", "}", "%", "%s", "é", "../"),
    *("0", "-1", "0.5", "1e11", "-1e11", "1e-320", "1e999", "nan", "NaN", "inf", "null", "9" * 30),
]
VALUES = [
    *(None, True, 0, -1, 0.5, 1e11, 1e300, 10**30, float("nan"), float("inf")),
    *(
        "",
        "7",
        "x" * 300,
        "\0",
        "\ud800",
        "../a",
        [],
        [[]],
        [1],
        [[1, 2]],
        [None] * 4,
        {},
        {"a": 1},
    ),
]
DOTA = "gsd:1\n10 10 40 10 40 25 10 25 ship 0\n5 30 30 35 35 55 8 50 big car 1\n"
BOX = "<cx>20</cx><cy>20</cy><w>9</w><h>5</h><angle>1</angle>"
BY_HAND = {
    "a.txt": DOTA,
    "gt_a.txt": '10,10,40,10,40,25,10,25,###\n5, 30, 30, 55, "two words"\n',
    "a.gt": "0 0 10 10 30 15 0.5\n1 1 5 30 20 10 -1\n",
    "a.xml": "<annotation><size><width>64</width><height>64</height></size><object><name>a</name>"
    f"<robndbox>{BOX}</robndbox><header_x>1</header_x><header_y>2</header_y></object><object>"
    "<name>b</name><point>1,1</point><point>9,1</point><point>9,7</point></object></annotation>",
    "a.json": json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.tif", "width": 64, "height": 64}],
            "categories": [{"id": 1, "name": "a", "keypoints": ["bow"]}],
            "annotations": [
                {"image_id": 1, "category_id": 1, "score": 0.5, **shape}
                for shape in (
                    {"bbox": [1, 2, 30, 9], "keypoints": [2, 3, 2], "attributes": {"rotation": 9}},
                    {"bbox": [20, 20, 9, 5, 30], "bbox_mode": 4},
                    {"segmentation": [[n * n % 31 for n in range(22)]]},
                )
            ],
        }
    ),
}
# The file to damage, in a folder that a writer made.
WRITTEN = {
    "labels/a.txt": "yolo",
    "data.yaml": "yolo",
    "annotations.xml": "cvat",
    "tasks.json": "label-studio",
    "x/a.json": "x-anylabeling",
    "Task1_ship.txt": "task1",
    **{f"l.{name}": name for name in ("csv", "geojson", "gpkg", "shp")},
    "l.zip": "task1",
}
NAMES = [*BY_HAND, *WRITTEN, "studio.csv", "aslant.json"]


def make_samples(root):
    """A folder for each of `NAMES`, and the file in it."""
    (source := root / "source").mkdir()
    write_raster(source / "a.tif", np.ones((64, 64, 3), np.uint8), **UTM)
    (source / "a.txt").write_text(DOTA)
    labels = aslant.convert(source, root / "plain.csv", heading=True)
    found, files = replace(labels, scores=np.array([0.9, 0.5])), {}
    for number, name in enumerate(NAMES):
        files[name] = file = (folder := root / str(number)) / name.removeprefix("x/")
        if name == "aslant.json":
            area = shapely.box(*UTM["transform"] @ (0, 60), *UTM["transform"] @ (60, 0))
            aslant.convert(source, folder, "dota", tile=48, area=area)
            continue
        if name in WRITTEN:
            objects = labels if name == "tasks.json" else found
            Output(file if name.startswith("l.") else folder, WRITTEN[name]).save(objects)
        else:
            folder.mkdir()
            file.write_text(BY_HAND.get(name, ""))
        shutil.copy(source / "a.tif", folder)
    region = {"x": 9, "y": 9, "width": 30, "height": 20, "rotation": 5, "labels": ["a"]}
    region |= {"original_width": 64, "original_height": 64}
    with files["studio.csv"].open("w", newline="") as table:
        rows = ["annotation_id", "id", "image", "label"], [1, 1, "a.tif", json.dumps([region])]
        csv.writer(table).writerows(rows)
    return files


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    with warnings.catch_warnings(action="ignore"):
        return make_samples(tmp_path_factory.mktemp("samples"))


def damaged(content, suffix, rng):
    if suffix in (".gpkg", ".shp", ".zip"):
        used = [at for at, byte in enumerate(content) if byte]
        data = bytearray(content[: rng.choice([len(content)] * 9 + used[:: len(used) // 2])])
        for at in rng.choices(used, k=3):
            data[at : at + 1] = [rng.randrange(256)]
        return bytes(data)
    if suffix.endswith("json") and rng.random() < 0.8:
        tree = json.loads(content)
        parent, key = rng.choice(list(members(tree)))
        if rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = rng.choice(VALUES)
        return json.dumps(tree).encode()
    tokens = re.findall(rb"[-\w.]+|.", content, re.DOTALL)
    words = [at for at, token in enumerate(tokens) if token[-1:].isalnum()]
    for _ in range(rng.randint(1, 2)):
        at = rng.choice(words if rng.random() < 0.7 else range(len(tokens)))
        tokens[at] = rng.choice([*map(str.encode, WORDS), b"\xe9", rng.choice(tokens)])
    return b"".join(tokens)


def members(node):
    for key in node if isinstance(node, dict) else range(len(node)) if type(node) is list else ():
        yield node, key
        yield from members(node[key])


def assert_sound(objects):
    assert np.isfinite(objects.corners).all() and not np.isinf(objects.scores).any()
    assert all(0 <= label < len(objects.classes) for label in objects.labels)
    assert all(0 <= image < len(objects.images) for image in objects.image_ids)


def try_everything(file, out, to):
    """Returns whether the labels could be read."""
    folder = file.parents[file.parent.name == "labels"]
    with suppress(aslant.AslantError):
        assert_sound(read_predictions(file))
    with suppress(aslant.AslantError):
        assert_sound(labels := aslant.read_labels(folder))
        json.dumps(aslant.inspect(folder).to_dict(), allow_nan=False)
        if file.name == "aslant.json":
            Output(out / "r", "task1").save(replace(labels, scores=np.ones(len(labels))))
            aslant.evaluate(folder, predictions=out / "r")
        assert len(aslant.convert(folder, out / f"l.{to}", to, val=0)) == len(labels)
        for written in out.rglob("*json"):
            if written.is_file():
                json.loads(written.read_bytes(), parse_constant=pytest.fail)
        return True
    return False


@pytest.mark.filterwarnings("error", "ignore::aslant.AslantWarning")
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("name", NAMES)
def test_damage_is_read_or_refused(samples, tmp_path, name):
    file, rng = samples[name], random.Random(name)
    content = file.read_bytes()
    assert try_everything(file, tmp_path, "coco") or len(read_predictions(file))
    for number in range(ROUNDS):
        file.write_bytes(damaged(content, file.suffix, rng))
        try_everything(file, tmp_path / str(number), rng.choice(list(WRITERS)))
