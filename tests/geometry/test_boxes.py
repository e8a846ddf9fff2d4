import math

import numpy as np
import pytest
import shapely
from helpers import degrees, random_boxes, seeds
from hypothesis import given

from aslant import geometry as g


def test_corners_run_clockwise_from_the_top_left():
    assert g.to_corners([5, 2, 10, 4, 0]).tolist() == [[[0, 0], [10, 0], [10, 4], [0, 4]]]


def test_a_positive_angle_turns_clockwise_on_screen():
    corners = g.to_corners(degrees([0, 0, 10, 0, 30]))[0]
    assert corners[1] == pytest.approx([5 * math.cos(math.pi / 6), 2.5])


@given(seeds)
def test_normalising_and_refitting_keep_the_rectangle(seed):
    rng = np.random.default_rng(seed)
    boxes = random_boxes(rng, 50)
    shuffled = g.to_corners(boxes)[:, rng.permutation(4)]
    for result in (g.normalise(boxes), g.from_corners(shuffled)):
        assert (result[:, 2] >= result[:, 3]).all()
        assert ((-math.pi / 2 <= result[:, 4]) & (result[:, 4] < math.pi / 2)).all()
        assert g.paired_iou(result, boxes) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("angle", [math.pi / 2, np.nextafter(-math.pi / 2, -9), 1.5 * math.pi])
def test_the_open_end_of_the_range_is_never_returned(angle):
    assert -math.pi / 2 <= g.normalise([0, 0, 2, 1, angle])[0, 4] < math.pi / 2


@given(seeds)
def test_the_fitted_rectangle_is_the_smallest(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(0, 20, (10, rng.integers(3, 30), 2))
    boxes = g.from_corners(points)
    clouds = shapely.multipoints(points)
    assert boxes[:, 2] * boxes[:, 3] == pytest.approx(
        shapely.area(shapely.oriented_envelope(clouds))
    )
    assert shapely.covers(shapely.buffer(shapely.polygons(g.to_corners(boxes)), 1e-6), clouds).all()


def test_the_rectangle_round_five_points_does_not_depend_on_opencv():
    box = g.from_corners([(1, 1), (1, 5), (3, 6), (4, 2), (5, 5)])[0]
    assert box == pytest.approx([3, 3.5, 5, 4, -math.pi / 2])


@given(seeds)
def test_a_heading_survives_as_the_first_edge(seed):
    rng = np.random.default_rng(seed)
    boxes = random_boxes(rng, 30)
    headings = boxes[:, 4] + rng.integers(-4, 4, 30) * math.pi / 2
    corners = g.to_corners(boxes, headings)
    assert g.wrap_angle(g.heading_of(corners) - headings, math.tau) == pytest.approx(0, abs=1e-9)
    assert g.paired_iou(g.from_corners(corners), boxes) == pytest.approx(1)
    assert (g.quad_areas(corners) > 0).all()


@pytest.mark.parametrize(
    ("name", "box", "expected"),
    [
        ("le90", (40, 10, 120), (40, 10, -math.pi / 3)),
        ("le135", (40, 10, -60), (40, 10, 2 * math.pi / 3)),
        ("opencv", (40, 10, 30), (10, 40, -60)),
        ("opencv", (40, 10, 0), (10, 40, -90)),
        ("opencv-4.5.1", (40, 10, -30), (10, 40, 60)),
        ("opencv-4.5.1", (40, 10, 0), (10, 40, 90)),
        ("detectron2", (40, 10, 30), (40, 10, -30)),
        ("torchvision", (40, 10, -20), (40, 10, 20)),
    ],
)
def test_conventions_by_hand(name, box, expected):
    assert g.to_convention(degrees([7, 8, *box]), name)[0] == pytest.approx([7, 8, *expected])


@pytest.mark.parametrize("name", g.CONVENTIONS)
@given(seeds)
def test_conventions_round_trip(name, seed):
    boxes = random_boxes(np.random.default_rng(seed), 30)
    assert g.from_convention(g.to_convention(boxes, name), name) == pytest.approx(
        g.normalise(boxes)
    )


def test_errors_say_what_is_valid():
    with pytest.raises(ValueError, match="le90, le135"):
        g.to_convention([0, 0, 1, 1, 0], "le45")
    with pytest.raises(ValueError, match=r"\(N, 5\)"):
        g.iou(np.zeros((5, 4)), np.zeros((1, 5)))
    with pytest.raises(ValueError, match="NaN"):
        g.nms([[0, 0, 1, 1, np.nan]], [1], 0.5)
