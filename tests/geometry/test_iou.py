import json

import numpy as np
import pytest
import shapely
import torch
from helpers import degrees, random_boxes, seeds, shapely_iou
from hypothesis import given

from aslant import geometry as g


def scattered(shape, rows, columns, values):
    matrix = np.zeros(shape)
    matrix[rows, columns] = values
    return matrix


def with_gradients(a, b):
    return g.iou(torch.tensor(a, requires_grad=True), torch.tensor(b)).detach().numpy()


@pytest.fixture(
    scope="module",
    params=[
        g.iou,
        with_gradients,
        lambda a, b: g.paired_iou(a[:, None], b),
        lambda a, b: scattered((len(a), len(b)), *g.sparse_iou(a, b)),
    ],
    ids=["matrix", "torch", "paired", "sparse"],
)
def iou(request):
    return request.param


def test_cases_from_bug_reports(iou, data):
    for case in json.loads((data / "iou_cases.json").read_text()):
        a, b = np.array([case["a"]]), np.array([case["b"]])
        assert [iou(a, b).item(), iou(b, a).item()] == pytest.approx([case["iou"]] * 2, abs=1e-8)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ((191.3, 441, 39.3, 27.4, 17), (191.3, 441, 27.4, 39.3, 107), 1),
        ((0, 0, 50, 50, 0), (0, 0, 50, 50, 45), 0.5**0.5),
        ((100, 100, 40, 20, 0), (116, 100, 40, 20, 0), 3 / 7),
        ((0, 0, 0, 5, 20), (0, 0, 0, 5, 20), 0),
        ((0, 0, 0, 5, 20), (0, 0, 9, 9, 0), 0),
    ],
)
def test_by_hand(iou, a, b, expected):
    assert iou(degrees(a), degrees(b)).item() == pytest.approx(expected, abs=1e-12)


@given(seeds)
def test_agrees_with_shapely(iou, seed):
    rng = np.random.default_rng(seed)
    a, b = (random_boxes(rng, n, rng.choice([30, 900]), (0.3, 300)) for n in rng.integers(1, 40, 2))
    expected = shapely_iou(g.to_corners(a), g.to_corners(b))
    found = iou(a + np.array([5e5, 4e6, 0, 0, 0]), b + np.array([5e5, 4e6, 0, 0, 0]))
    assert found == pytest.approx(expected, abs=1e-8)
    assert ((found == 0) == (expected == 0)).all()


@given(seeds)
def test_shared_edges_and_corners(iou, seed):
    rng = np.random.default_rng(seed)
    boxes = np.c_[rng.integers(0, 5, (20, 2)), rng.integers(1, 4, (20, 2)) * 2, np.zeros(20)]
    expected = shapely_iou(g.to_corners(boxes), g.to_corners(boxes))
    turn = rng.uniform(-3, 3)
    boxes[:, :2] = boxes[:, :2] @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    boxes[:, 4] = turn + rng.integers(-1, 2, 20) * np.pi
    assert iou(boxes, boxes) == pytest.approx(expected, abs=1e-12)


def test_sparse_finds_every_pair_among_thousands_of_mixed_sizes():
    boxes = random_boxes(np.random.default_rng(0), 3000, 5000, (1, 2000))
    assert np.array_equal(scattered((3000, 3000), *g.sparse_iou(boxes, boxes)), g.iou(boxes, boxes))


def test_no_boxes(iou):
    assert iou(np.empty((0, 5)), np.ones((3, 5))).shape == (0, 3)
    assert iou(np.ones((3, 5)), np.empty((0, 5))).shape == (3, 0)


def test_tensors_in_tensors_out():
    boxes = torch.tensor([[0.0, 0, 4, 2, 0], [1, 0, 4, 2, 0]])
    assert torch.equal(g.iou(boxes, boxes), torch.tensor([[1, 0.6], [0.6, 1]]))
    assert torch.equal(g.nms(boxes, torch.tensor([0.1, 0.2]), 0.5), torch.tensor([1]))
    assert g.sparse_iou(boxes.clone().requires_grad_(), boxes)[2].requires_grad


@pytest.mark.parametrize(
    "other",
    [
        (10, 20, 30, 12, 0),  # identical
        (14, 23, 28, 10, 0),  # parallel
        (14, 20, 30, 12, 0),  # parallel, with two edges in line
        (12, 18, 20, 15, 40),
        (90, 90, 5, 5, 10),  # apart
    ],
)
def test_gradients_match_finite_differences(other):
    a, b = degrees((10, 20, 30, 12, 0))[0], degrees(other)[0]
    for fixed_first in (False, True):
        order = slice(None, None, -1 if fixed_first else 1)
        moving = torch.tensor(a, requires_grad=True)
        g.paired_iou(*[moving, torch.tensor(b)][order]).backward()
        steps = np.eye(5) * 1e-6
        slopes = (g.paired_iou(a + steps, b) - g.paired_iou(a - steps, b)) / 2e-6
        assert moving.grad.numpy() == pytest.approx(slopes, abs=1e-5)


@given(seeds)
def test_single_precision_gradients_are_finite(seed):
    rng = np.random.default_rng(seed)
    boxes = rng.choice([0, 1e-6, 1, 2, np.pi / 2, 1000], (2, 200, 5))
    a, b = (torch.tensor(x, dtype=torch.float32, requires_grad=True) for x in boxes)
    g.paired_iou(a, b, double=False).sum().backward()
    assert a.grad.isfinite().all() and b.grad.isfinite().all()


@given(seeds)
def test_true_quadrilaterals_agree_with_shapely(seed):
    rng = np.random.default_rng(seed)
    a, b = (g.untangle(rng.uniform(0, 50, (15, 4, 2))) for _ in range(2))  # many are concave
    assert shapely.is_valid(shapely.polygons(a)).all()
    groups = rng.integers(0, 5, (2, 15))
    expected = shapely_iou(a, b) * (groups[0][:, None] == groups[1])
    assert scattered((15, 15), *g.sparse_quad_iou(a, b, groups)) == pytest.approx(
        expected, abs=1e-9
    )
