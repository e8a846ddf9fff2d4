import numpy as np
import pytest
import rasterio
import shapely
from helpers import degrees, seeds, share_found
from hypothesis import given, settings
from hypothesis import strategies as st

import aslant
from aslant import geometry
from aslant.card import Card
from aslant.detection.grid import Grid
from aslant.detection.merging import Sightings, merge
from aslant.evaluation import Protocol, score
from aslant.imagery import Window
from aslant.objects import Objects

CARD = Card("test", ("a", "b"), (0.1, 0.1))


def sightings(boxes, scores, windows, labels=0):
    columns = (np.broadcast_to(x, len(boxes)).copy() for x in (np.nan, scores, labels, windows))
    return Sightings(np.array(boxes, float), *columns, np.empty((len(boxes), 0, 2)))


def through_windows(boxes, labels, grid):
    """What a perfect detector would report: the rectangle round each object's visible part."""
    shapes, parts = shapely.polygons(geometry.to_corners(boxes)), []
    for index, seams in enumerate(np.clip(grid.seams(np.arange(len(grid))), -1e6, 1e6)):
        visible = shapely.intersection(shapes, shapely.box(*seams))
        for row in np.flatnonzero(shapely.area(visible) > 1):
            box = geometry.from_corners(shapely.get_coordinates(visible[row]))
            parts.append(sightings(box, 1 - visible[row].area / 1e6, index, labels[row]))
    return merge(Sightings.join(parts), grid, CARD)


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(8, 40), st.integers(32, 128))
def test_windows_cover_every_pixel_and_none_is_spare(width, height, units, overlap):
    grid = Grid.over(Window(0, 0, width, height), (32 * units, 32 * units), overlap)
    covered = np.zeros((height, width), bool)
    for window in grid.windows:
        assert not covered[window.slices].all()
        covered[window.slices] = True
    assert covered.all()
    assert all(side % 32 == 0 and side <= 32 * units for side in (grid.width, grid.height))


def test_the_whole_object_beats_its_better_scoring_stub():
    grid = Grid.over(Window(0, 0, 1920, 1024), (1024, 1024), 128)
    seen = sightings([(1009, 500, 30, 20, 0), (1044, 500, 100, 20, 0)], [0.9, 0.5], [0, 1])
    assert merge(seen, grid, CARD).boxes.tolist() == [[1044, 500, 100, 20, 0]]


def test_one_vehicle_in_two_classes_counts_once():
    grid = Grid.over(Window(0, 0, 1920, 1024), (1024, 1024), 128)
    seen = sightings([(960, 500, 30, 12, 0), (961, 500, 32, 12, 0)], [0.6, 0.7], [0, 1], [0, 1])
    assert merge(seen, grid, CARD).labels.tolist() == [1]


@settings(max_examples=40)
@given(seeds)
def test_long_objects_side_by_side_come_out_once_and_whole(seed):
    rng = np.random.default_rng(seed)
    length, width, angle = rng.uniform(100, 1500), rng.uniform(15, 60), rng.uniform(0, np.pi)
    aside = np.array([-np.sin(angle), np.cos(angle)]) * (width + 2)
    centre = rng.uniform(900, 1400, 2)
    boxes = np.array([(*(centre + k * aside), length, width, angle) for k in range(3)])
    grid = Grid.over(Window(0, 0, 2400, 2400), (512, 512), 128)
    merged = through_windows(boxes, [0, 0, 0], grid)
    assert len(merged.boxes) == 3 and share_found(boxes, merged.boxes, 0.9) == 1


@pytest.mark.parametrize("window", [256, 512])
@pytest.mark.parametrize("name", ["P0003", "P0706", "P1888"])
def test_ground_truth_through_tiler_and_merger_scores_one(data, name, window):
    truth = aslant.read_labels(data / f"dota-scenes/labelTxt/{name}.txt")
    grid = Grid.over(Window(0, 0, 1200, 1200), (window, window), 128)
    merged = through_windows(truth.boxes, truth.labels, grid)
    corners = geometry.to_corners(merged.boxes)
    found = Objects.of(corners, merged.labels, truth.classes, truth.images, scores=merged.scores)
    assert score(found, truth, Protocol(), "merged").ap50 == 1


@pytest.mark.parametrize("offset", [0, 77, 200])
@pytest.mark.parametrize("name", ["geotiff/marina.tif", "dota-scenes/images/P0706.png"])
def test_small_windows_find_what_one_window_does(model, data, name, offset):
    with rasterio.open(data / name) as file:
        pixels = file.read()[:, offset:, offset:]
    whole, tiled = model.detect(pixels, window=2048), model.detect(pixels, window=512)
    assert share_found(whole.boxes[whole.scores > 0.5], tiled.boxes) >= 0.97
    ious, areas = np.triu(geometry.iou(tiled.boxes, tiled.boxes), 1), tiled.boxes[:, 2:4].prod(1)
    inside_another = (
        ious / (1 + ious) * (areas[:, None] + areas) > np.minimum.outer(areas, areas) / 2
    )
    assert (inside_another & (tiled.labels[:, None] == tiled.labels)).sum() < 0.01 * len(tiled)


def test_five_thousand_objects_in_one_window_are_all_kept(model):
    boxes = degrees(*((6 + 7 * (k % 71), 6 + 7 * (k // 71), 5, 3, 30) for k in range(5000)))
    rows = np.c_[boxes, np.zeros(5000), np.full(5000, 0.9), np.zeros((5000, 2))]

    class Crowd:
        card, path, device = model.card, model.path, "cpu"

        def prepare(self, *_):
            return lambda pixels, min_score: rows, 1

    assert len(aslant.Model(Crowd()).detect(np.full((512, 512, 3), 99, np.uint8))) == 5000
