import itertools
import json
import math
import warnings

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from helpers import UTM, random_boxes, seeds, write_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio.control import GroundControlPoint

import aslant
from aslant import AslantWarning, geometry
from aslant.errors import LabelError, OutputError

TARGETS = {name: name for name in ("dota", "yolo", "coco", "cvat", "label-studio", "x-anylabeling")}
TARGETS |= {name: f"{name}/labels.{name}" for name in ("geojson", "gpkg", "shp", "csv")}
NAMES = ["no", "=cmd|'x'!A1", '<b>&"船"', "../../x", "Dry Cargo Ship"]
quietly = pytest.mark.filterwarnings("ignore::aslant.AslantWarning")


def dota_scene(folder, corners, names, flags=None, pixels=None, name="scène 1", **place):
    folder.mkdir(parents=True, exist_ok=True)
    pixels = np.zeros((300, 400, 3), np.uint8) if pixels is None else pixels
    write_raster(folder / f"{name}.tif", pixels, **place)
    rows = zip(
        np.reshape(corners, (-1, 8)).tolist(),
        names,
        [0] * len(names) if flags is None else flags,
        strict=True,
    )
    text = "".join(f"{' '.join(map(str, xy))} {label} {flag}\n" for xy, label, flag in rows)
    (folder / f"{name}.txt").write_text(text, "utf-8")
    return folder


@quietly
@settings(max_examples=6)
@given(seeds, st.permutations(list(TARGETS)))
def test_round_trips_through_every_format_in_any_order(tmp_path_factory, seed, formats):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("trip")
    boxes = random_boxes(rng, len(NAMES), 200, (3, 60)) + np.array([50, 50, 0, 0, 0])
    corners, flags = geometry.to_corners(boxes), rng.integers(0, 2, len(NAMES))
    source = dota_scene(folder / "start", corners, NAMES, flags, **UTM)
    raster, front = next(source.glob("*.tif")), True
    for step, format in enumerate(formats):
        target = folder / TARGETS[format]
        aslant.convert(source, target, format, val=0, images=raster, area="all", heading=step == 0)
        source, objects = target, aslant.read_labels(target, images=raster, area="all")
        flags, front = flags * (format != "yolo"), front and format not in ("yolo", "dota")
        assert objects.corners == pytest.approx(
            corners, abs=0.01
        )  # in order, so the first survives
        assert objects.names.tolist() == NAMES and objects.difficult.tolist() == flags.tolist()
        assert np.isfinite(objects.headings).tolist() == [front] * len(NAMES)
    assert {path.name for path in folder.iterdir()} == {"start", *TARGETS}


@quietly
@pytest.mark.parametrize("format", TARGETS)
def test_true_quadrilaterals_are_not_squared_off(tmp_path, format):
    kite = [[[80, 90], [120, 90], [130, 120], [90, 110]]]
    source = dota_scene(tmp_path / "in", kite, ["a"], **UTM)
    aslant.convert(source, tmp_path / TARGETS[format], format)
    back = aslant.read_labels(tmp_path / TARGETS[format], images=source)
    assert back.corners == pytest.approx(np.array(kite), abs=0.01)


def test_losses_are_reported_and_nothing_is_replaced(tmp_path):
    source = dota_scene(tmp_path / "in", [0, 0, 10, 0, 10, 5, 0, 5], ["a"], [1])
    with pytest.warns(AslantWarning) as notes:
        aslant.convert(source, tmp_path / "out", "yolo", heading=True, val=0)
    assert ["heading of 1" in str(notes[0].message), "difficult" in str(notes[1].message)] == [
        True
    ] * 2
    with warnings.catch_warnings(action="error", category=AslantWarning):
        aslant.convert(source, tmp_path / "a.json", "coco", heading=True)
    for target in (source, tmp_path / "out", tmp_path / "a.json"):
        with pytest.raises(OutputError, match="exists already"):
            aslant.convert(source, target, "coco")


@quietly
@pytest.mark.parametrize("format", [name for name in TARGETS if name != "yolo"])
def test_detections_go_to_the_tools_and_can_be_scored(tmp_path, model, drawn, format):
    raster = write_raster(tmp_path / "a.tif", drawn, **UTM)
    found = model.detect(raster)
    found.save(tmp_path / "a.txt")
    found.save(tmp_path / TARGETS[format], format)
    scores = aslant.evaluate(tmp_path / "a.txt", predictions=tmp_path / TARGETS[format])
    assert scores.ap == 1 and scores.classes["ship"].heading_accuracy == 1


def test_ultralytics_predictions_are_scored(tmp_path):
    source = dota_scene(tmp_path / "in", [40, 30, 200, 30, 200, 60, 40, 60], ["a"])
    (tmp_path / "predict").mkdir()
    (tmp_path / "predict/scène 1.txt").write_text("0 0.1 0.1 0.5 0.1 0.5 0.2 0.1 0.2 0.9", "utf-8")
    assert aslant.evaluate(source, predictions=tmp_path / "predict").ap == 1


# Tiles


@quietly
def test_tiles_follow_the_seventy_percent_rule_and_keep_pixels_and_place(tmp_path, drawn):
    bounds = np.array([[440, 10, 540, 30], [443, 50, 543, 70], [600, 90, 640, 99]], float)
    source = dota_scene(
        tmp_path / "in", geometry.bounds_to_corners(bounds), "abc", [0, 0, 1], drawn, "s", **UTM
    )
    aslant.convert(source, tmp_path / "out", "dota", tile=512, overlap=128)
    labels = tmp_path / "out/labelTxt"
    assert len(list(labels.iterdir())) == 6
    assert (labels / "s__1__0___0.txt").read_text().splitlines() == [
        "440 10 540 10 540 30 440 30 a 0",  # 72% inside
        "443 50 543 50 543 70 443 70 b 2",  # 69%
    ]
    assert (labels / "s__1__512___0.txt").read_text().endswith("88 90 128 90 128 99 88 99 c 1\n")
    with rasterio.open(tmp_path / "out/images/s__1__384___256.tif") as tile:
        assert np.array_equal(np.dstack(tile.read()), drawn[256:, 384:896])
        assert tile.transform @ (0, 0) == UTM["transform"] @ (384, 256)


@quietly
@pytest.mark.parametrize("format", ["dota", "coco"])
def test_labels_of_tiles_merge_back_to_a_perfect_score(tmp_path, data, format):
    scenes, tiles = data / "dota-scenes", tmp_path / "tiles"
    cut = aslant.convert(
        scenes, tiles, format, tile=384, overlap=96, scales=[0.5, 1, 1.5], image_format="jpg"
    )
    (tmp_path / "results").mkdir()
    for label, name in enumerate(cut.classes):
        mine = cut[cut.labels == label]
        rows = zip(mine.image_ids, mine.corners.reshape(-1, 8).tolist(), strict=True)
        lines = (f"{cut.images[image].name} 0.9 {' '.join(map(str, xy))}\n" for image, xy in rows)
        (tmp_path / f"results/Task1_{name}.txt").write_text("".join(lines))
    for scores in (
        aslant.evaluate(tiles, predictions=tmp_path / "results"),
        aslant.evaluate(scenes, predictions=tmp_path / "results", tiles=tiles),
    ):
        assert (scores.images, scores.labels) == (3, 636) and scores.ap50 == pytest.approx(
            1, abs=1e-9
        )
    with pytest.raises(LabelError, match="--tiles"):
        aslant.evaluate(scenes, predictions=tmp_path / "results")


def test_a_failed_conversion_leaves_nothing(tmp_path):
    source = dota_scene(tmp_path / "in", [0, 0, 10, 0, 10, 5, 0, 5], ["a"], name="a")
    dota_scene(source, [], [], name="b")
    (source / "b.tif").write_bytes((source / "b.tif").read_bytes()[:9000])
    with pytest.raises(aslant.AslantError, match=r"b.tif: truncated"):
        aslant.convert(source, tmp_path / "out", "dota", tile=128)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


# Labels drawn on a map


def write_map_labels(path, corners, **fields):
    """In Web Mercator, whatever the raster's CRS."""
    on_map = np.stack(UTM["transform"] @ tuple(np.moveaxis(corners, 2, 0)), -1)
    move = pyproj.Transformer.from_crs(UTM["crs"], 3857, always_xy=True).transform
    shapes = shapely.transform(shapely.polygons(on_map), move, interleaved=False)
    columns = [np.array(values, object) for values in fields.values()]
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapes),
        columns,
        list(fields),
        geometry_type="Polygon",
        crs="EPSG:3857",
    )
    return path


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
@pytest.mark.parametrize("by_control_points", [False, True])
def test_map_labels_land_on_their_raster(tmp_path, suffix, by_control_points):
    points = [
        GroundControlPoint(y, x, *(UTM["transform"] @ (x, y))) for x in (0, 400) for y in (0, 300)
    ]
    place = {"crs": UTM["crs"], "gcps": points} if by_control_points else UTM
    write_raster(tmp_path / "a.tif", np.zeros((300, 400), np.uint8), **place)
    boxes = np.array([[100, 80, 40, 10, 0.5], [399, 200, 40, 10, 0], [9000, 0, 40, 10, 0]])
    path = write_map_labels(
        tmp_path / f"l.{suffix}", geometry.to_corners(boxes), Art=["船", "b", "c"]
    )
    with pytest.warns(AslantWarning, match="feature 3: left out: it lies on no raster"):
        objects = aslant.read_labels(path, class_field="art")
    assert objects.boxes == pytest.approx(boxes[:2], abs=0.01)
    assert objects.names.tolist() == ["船", "b"] and objects.difficult.tolist() == [False, True]
    with pytest.raises(LabelError, match="no field 'kind'; filled ones: Art"):
        aslant.read_labels(path, class_field="kind")


def test_real_map_labels_find_their_raster_among_others(data):
    objects = aslant.read_labels(data / "geotiff/geotiff_labels.geojson", class_field="building")
    assert (len(objects), [image.name for image in objects.images]) == (43, ["sample_geotiff"])


@pytest.fixture
def patch(tmp_path, model, drawn):
    """A large raster with the drawn harbour in it twice, and only the first one labelled."""
    pixels = np.full((3072, 3072, 3), 60, np.uint8)
    pixels[:768, :1024] = pixels[2048:2816, 2048:] = drawn
    write_raster(tmp_path / "a.tif", pixels, **UTM)
    found = model.detect(drawn)
    return write_map_labels(tmp_path / "labels.gpkg", found.corners, label=found.names)


def test_a_labelled_patch_does_not_make_the_rest_background(tmp_path, model, patch):
    with pytest.warns(AslantWarning, match=r"labels cover only 5.*not taken for background"):
        scores = aslant.evaluate(patch, model)
        tiles = aslant.convert(
            patch, tmp_path.parent / f"{tmp_path.name}-out", "dota", tile=512, overlap=0
        )
    assert scores.ap50 == 1 and "labelled area" in scores.protocol
    assert len(tiles.images) == 4
    assert aslant.evaluate(patch, model, area="all").ap50 < 0.9


@quietly
def test_an_area_limits_labels_and_pixels_and_survives_conversion(tmp_path, patch):
    area = write_map_labels(
        tmp_path / "area.gpkg", geometry.bounds_to_corners(np.array([[0, 0, 330, 400.0]]))
    )
    out = tmp_path.parent / f"{tmp_path.name}-out"
    tiles = aslant.convert(tmp_path, out / "tiles", "dota", tile=512, overlap=0, area=area)
    assert tiles.counts() == {"storage-tank": 6} and len(tiles.images) == 1
    pixels = np.asarray(Image.open(next((out / "tiles/images").iterdir())))
    assert pixels[:400, :330].all() and not pixels[400:].any() and not pixels[:, 330:].any()
    aslant.convert(patch, out / "whole", "coco", area=area)
    for part in (out / "whole", out / "whole/annotations/instances_default.json"):
        area = aslant.read_labels(part).images[0].area
        assert area.bounds == pytest.approx((0, 0, 330, 400), abs=0.01)


# Splits


def sides(tmp_path, names, seed=0):
    (tmp_path / "in").mkdir(exist_ok=True)
    for name in names:
        (tmp_path / f"in/{name}.txt").write_text("0 0 10 0 10 5 0 5 ship 0")
    out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
    aslant.convert(tmp_path / "in", out, "dota", val=0.2, seed=seed)
    return {image.name: image.split for image in aslant.read_labels(out).images}


@pytest.mark.parametrize(
    "pattern", ["{}_{}_512", "{}__1024__{}___0", "{}_jpg.rf.{}abc", "{}_DJI_00{}", "{}-frame{}"]
)
def test_a_scene_flight_or_run_stays_on_one_side(tmp_path, pattern):
    groups = [[pattern.format(scene, k) for k in range(10, 14)] for scene in "abcdefghij"]
    split = sides(tmp_path, itertools.chain(*groups))
    assert all(len({split[name] for name in group}) == 1 for group in groups)
    assert list(split.values()).count("val") == 8
    assert sides(tmp_path, []) == split and any(
        sides(tmp_path, [], seed) != split for seed in (1, 2)
    )


def test_one_long_run_gives_up_a_stretch(tmp_path):
    split = sides(tmp_path, [f"{k:06d}" for k in range(50)])
    held = sorted(int(name) for name in split if split[name] == "val")
    assert held == list(range(held[0], held[0] + 10))


@quietly
def test_a_single_raster_is_split_by_blocks_that_share_no_pixel(tmp_path):
    centres = np.array(list(itertools.product(range(64, 2048, 128), repeat=2)))
    corners = geometry.to_corners(np.c_[centres, np.tile([20, 10, 0.3], (256, 1))])
    source = dota_scene(
        tmp_path / "in", corners, ["a"] * 256, pixels=np.full((2048, 2048), 99, np.uint8)
    )
    tiles = aslant.convert(source, tmp_path / "out", "yolo", tile=512, overlap=128)
    seen = {"train": np.zeros((2048, 2048), bool), "val": np.zeros((2048, 2048), bool)}
    for path in (tmp_path / "out/images").glob("*/*.tif"):
        left, top = map(int, path.stem.replace("___", "__").split("__")[-2:])
        seen[path.parent.name][top : top + 512, left : left + 512] |= (
            np.asarray(Image.open(path)) > 0
        )
    assert (seen["train"] ^ seen["val"]).all() and 0.1 < seen["val"].mean() < 0.3
    assert {tiles.images[image].split for image in tiles.image_ids} == {"train", "val"}


def test_image_sets_give_the_splits(data):
    assert len(aslant.read_labels(data / "ssdd", "test").images) == 232


# Inspecting


def test_inspect_names_each_problem_with_its_file_and_line(tmp_path, drawn):
    rows = [
        "0 0 10 0 10 5 0 5 Cargo ship 0",
        "0 0 10 0 10 5 0 5.1 cargo  Ship 0",
        "5 5 9 9 9 9 5 5 boat 0",
        "5000 0 5010 0 5010 5 5000 5 boat 0",
        "-9 20 10 20 10 25 -9 25 boat 1",
    ]
    for split, name, text in [("train", "a.png", "\n".join(rows)), ("val", "b.jpg", "")]:
        (tmp_path / split).mkdir()
        Image.fromarray(drawn).save(tmp_path / split / name)
        (tmp_path / split / name).with_suffix(".txt").write_text(text)
    (tmp_path / "val/lost.txt").touch()
    Image.fromarray(drawn[::-1]).save(tmp_path / "val/unlabelled.png")
    summary = aslant.inspect(tmp_path, tmp_path / "sheet.png")
    assert sorted((p.kind, p.file.name, p.line) for p in summary.problems) == [
        ("duplicate", "a.txt", 2),
        ("no area", "a.txt", 3),
        ("outside the image", "a.txt", 4),
        ("partly outside", "a.txt", 5),
        ("same image in two splits", "b.jpg", 0),
        ("similar class names", "a.txt", 2),
        ("unpaired", "lost.txt", 0),
        ("unpaired", "unlabelled.png", 0),
    ]
    assert summary.classes["boat"] == {"train": 3, "val": 0} and summary.angles[0] == 4
    assert (summary.backgrounds, summary.difficult) == (2, 1)
    assert Image.open(tmp_path / "sheet.png").width == 4 * 320
    assert math.isclose(json.loads(json.dumps(summary.to_dict()))["spreads"]["length (px)"][-1], 19)


def test_inspect_finds_the_ten_repeats_of_ssdd(data):
    problems = aslant.inspect(data / "ssdd").problems
    assert sum(problem.kind == "same image in two splits" for problem in problems) == 10


def test_namesakes_in_subfolders_keep_their_own_detections(tmp_path, model, drawn):
    for name, pixels in (("north", drawn[:384, :320]), ("south", drawn[384:, :384])):
        (tmp_path / name).mkdir()
        write_raster(tmp_path / name / "a.tif", pixels)
    model.detect(tmp_path).save(tmp_path / "found.xml")
    back = aslant.read_labels(tmp_path)
    pairs = {
        (back.images[i].path.parent.name, n)
        for i, n in zip(back.image_ids, back.names, strict=True)
    }
    assert pairs == {("north", "storage-tank"), ("south", "tennis-court")}


def test_predictions_on_tiles_may_have_keypoints(tmp_path):
    source = dota_scene(tmp_path / "in", [40, 30, 90, 30, 90, 60, 40, 60], ["a"])
    aslant.convert(source, tmp_path / "tiles", "coco", tile=256)
    content = json.loads((tmp_path / "tiles/annotations/instances_default.json").read_text())
    for record in content["annotations"]:
        record |= {"score": 0.9, "keypoints": [45, 45, 2]}
    (tmp_path / "found.json").write_text(json.dumps(content))
    assert aslant.evaluate(tmp_path / "tiles", predictions=tmp_path / "found.json").ap == 1
