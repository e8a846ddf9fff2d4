from unittest import mock

import numpy as np
from helpers import degrees, random_boxes, seeds
from hypothesis import given

from aslant import geometry as g


def test_a_small_box_inside_a_large_one_stays():
    assert g.nms(degrees((0, 0, 200, 200, 0), (0, 0, 20, 10, 0)), [2, 1], 0.5).tolist() == [0, 1]


def test_slanted_neighbours_stay():
    boxes = degrees((100, 100, 100, 10, 45), (108, 92, 100, 10, 45))
    assert g.nms(boxes, [1, 2], 0.5).tolist() == [1, 0]


def test_a_removed_box_removes_nothing():
    boxes = [(x, 0, 40, 20, 0) for x in (100, 108, 116)]
    assert g.nms(boxes, [3, 2, 1], 0.6).tolist() == [0, 2]


def test_no_boxes():
    assert g.nms([], [], 0.5).tolist() == []


@given(seeds)
def test_agrees_with_the_plain_algorithm(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 300)
    boxes = random_boxes(rng, count, rng.choice([50, 2000]), (1, 1000))
    scores, classes = rng.integers(0, 40, count), rng.integers(0, 3, count)  # many ties
    within, across = rng.choice([0, 0.1, 0.5]), rng.choice([0.3, 1])
    clashes = g.iou(boxes, boxes) > np.where(classes[:, None] == classes, within, across)
    expected = []
    for index in np.argsort(-scores, kind="stable"):
        if not clashes[expected, index].any():
            expected.append(index)
    assert g.nms(boxes, scores, within, classes, across).tolist() == expected
    with mock.patch("aslant.geometry.suppression._FITS_IN_CACHE", 0):  # the route for many boxes
        assert g.nms(boxes, scores, within, classes, across).tolist() == expected
