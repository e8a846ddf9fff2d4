import math
from copy import deepcopy

import numpy as np
import pytest
import torch
from drawing import labels_of
from helpers import random_boxes, seeds
from hypothesis import given, settings

from aslant import geometry
from aslant.card import Card
from aslant.training.assignment import ASSIGNERS, assign
from aslant.training.batches import Targets, target_table
from aslant.training.box_losses import BOX_LOSSES
from aslant.training.hardware import Hardware
from aslant.training.loss import Loss
from aslant.training.muon import orthogonalised
from aslant.training.optimisers import Optimisers
from aslant.training.recipes import RECIPES
from aslant.training.sampling import Plan
from aslant.training.starting import seeded

NARROW = {"backbone": "plain", "width": 0.125, "depth": 0.1}
FAMILIES = ["default", "retinanet-csl", "fcos-csl", "s2anet-fourier", "yolov4"]


def targets_of(labels, size=128, static=False):
    bounds = np.tile([0.0, 0, size, size], (len(labels.boxes), 1))
    return Targets.of(
        torch.from_numpy(target_table(Plan(size, (), (), (), labels, bounds), static))
    )


def parts(name, labels, size=128, static=False, device="cpu", **changes):
    recipe = RECIPES[name].changed(**NARROW, **changes)
    network = seeded(Card("t", ("a", "b"), (0, 0), design=recipe.design), 0).network.to(device)
    known = labels_of([(0, 0, 20, 10, 0)] * 31, classes=[0] * 30 + [1])
    loss = Loss(recipe.objective, recipe.design, known, 2, static).to(device)
    with torch.autocast("cpu", torch.bfloat16):
        stages = network(torch.ones(2, 3, size, size, device=device).cumsum(3).sin())
    targets = Targets._make(column.to(device) for column in targets_of(labels, size, static))
    values = loss(stages, targets)
    values.sum().backward()
    return values.detach(), [w.grad for w in network.parameters() if w.grad is not None]


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("boxes", [[], [(50, 50, 1, 1, 0)], [(64, 64, 1200, 40, 0.3)]])
def test_odd_batches_give_a_finite_loss_in_mixed_precision(name, boxes):
    values, gradients = parts(name, labels_of(boxes))
    assert values.isfinite().all() and all(gradient.isfinite().all() for gradient in gradients)
    assert values[0] > 0 and (values[1] > 0) == bool(boxes)


def test_two_thousand_objects_take_memory_by_the_object():
    labels = labels_of(
        geometry.normalise(random_boxes(np.random.default_rng(0), 2000, 512, (6, 20)))
    )
    with torch.profiler.profile(profile_memory=True) as profile:
        assert parts("default", labels, 512)[0].isfinite().all()
    cells = sum((512 // stride) ** 2 for stride in (8, 16, 32))
    assert max(event.self_cpu_memory_usage for event in profile.events()) < 2000 * cells * 2


@pytest.mark.parametrize("name", FAMILIES)
def test_filled_up_targets_change_nothing_and_need_no_host(name):
    labels = labels_of(geometry.normalise(random_boxes(np.random.default_rng(0), 9)), [0] * 8 + [1])
    assert torch.allclose(parts(name, labels)[0], parts(name, labels, static=True)[0], rtol=1e-4)
    # Meta tensors hold no values, so this fails on any read-back or shape that depends on one.
    assert parts(name, labels, static=True, device="meta")[0].shape == (5,)


@pytest.fixture(scope="module")
def predicted():
    design = RECIPES["yolov4"].changed(**NARROW).design
    network = seeded(Card("t", ("a",), (0,), design=design), 0).network
    with torch.no_grad():
        return network(torch.zeros(2, 3, 128, 128))[0], network.coder


@pytest.mark.parametrize("assigner", ASSIGNERS)
@settings(max_examples=8)
@given(seed=seeds)
def test_a_prediction_answers_for_one_object_near_it(predicted, assigner, seed):
    rng = np.random.default_rng(seed)
    labels = labels_of(geometry.normalise(random_boxes(rng, 12, 128)), rng.integers(2, size=12))
    found, coder = predicted
    matches = assign(assigner, found, targets_of(labels), coder)
    rows, objects = (part[matches.scores > 0].numpy() for part in (matches.rows, matches.objects))
    assert len(set(rows)) == len(rows) and len(set(objects)) >= 9
    assert (rows // found.priors.shape[1] == labels.tiles[objects]).all()
    priors = found.priors.flatten(0, 1)[rows].numpy()
    assert (np.abs(priors[:, :2] - labels.boxes[objects, :2]) <= 2.5 * priors[:, 5:]).all()


def test_an_ignored_object_is_neither_wanted_nor_background():
    box = [(64, 64, 40, 30, 0)]
    nothing, ignored = (
        parts("default", x)[0] for x in (labels_of([]), labels_of(box, ignored=True))
    )
    assert ignored[0] < nothing[0] and not ignored[1:].any()


def test_only_objects_with_a_front_or_keypoints_add_those_losses():
    box, points = [(64, 64, 40, 30, 0)], np.array([[[80.0, 64]]])
    marked = parts("default", labels_of(box, headings=0.0, keypoints=points), keypoints=1)[0]
    unmarked = parts("default", labels_of(box, keypoints=points * np.nan), keypoints=1)[0]
    assert marked[3:].all() and not unmarked[3:].any()


@pytest.mark.parametrize("sides, weight", [((8, 4), 3), ((20, 5), 2), ((80, 40), 0.5)])
def test_area_weights_are_the_clamped_median_over_the_area(sides, weight):
    labels = labels_of([(64, 64, *sides, 1)])
    plain, weighted = (parts("default", labels, area_weights=on)[0][2] for on in (False, True))
    assert weighted / plain == pytest.approx(weight)


def test_class_weights_are_capped():
    labels = labels_of([(0, 0, 2, 1, 0)] * 126, classes=[0] * 100 + [1] * 25 + [2])
    recipe = RECIPES["retinanet-csl"]
    assert Loss(recipe.objective, recipe.design, labels, 3, False).class_weights.tolist() == [
        1,
        4,
        10,
    ]


@pytest.mark.parametrize("name", BOX_LOSSES)
def test_box_losses_vanish_on_the_truth_and_grow_with_the_miss(name):
    truth = torch.tensor([[50, 50, 40, 10, 0.5]]).repeat(3, 1)
    boxes = (
        truth + torch.tensor([[0.0], [2], [6]]) * torch.tensor([1, 0, 1, 0, 0])
    ).requires_grad_()
    losses = BOX_LOSSES[name](
        boxes, truth, torch.tensor([[48.0, 48, 24, 24, 0, 8, 8]]).repeat(3, 1)
    )
    losses.sum().backward()
    assert losses[0] < 1e-3 < losses[1] < losses[2] and boxes.grad.isfinite().all()


def test_only_exact_iou_sees_the_angle_of_a_square():
    truth, turned = (torch.tensor([[0, 0, 50, 50, angle]]) for angle in (0.0, math.pi / 4))
    losses = {name: BOX_LOSSES[name](turned, truth, truth).item() for name in ("iou", "gwd", "kld")}
    assert losses["iou"] > 0.3 and max(losses["gwd"], losses["kld"]) < 0.01


def test_ciou_by_hand():
    boxes, truth = torch.tensor([[10.0, 0, 40, 20, 0]]), torch.tensor([[0.0, 0, 40, 20, 0]])
    assert BOX_LOSSES["ciou"](boxes, truth, truth).item() == pytest.approx(0.4 + 100 / 2900)


@pytest.mark.parametrize("shape", [(2, 16, 144), (1, 64, 24)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_muon_evens_out_singular_values(shape, dtype):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    matrices[:, 0] *= 10
    values = torch.linalg.svdvals(orthogonalised(matrices, dtype).float())
    assert values.min() > 0.6 and values.max() < 1.3
    flat = matrices[:, :1].expand(shape) + 1e-4 * matrices  # rounding must not blow up a low rank
    assert torch.linalg.svdvals(orthogonalised(flat, dtype).float()).max() < 1.3


@pytest.mark.parametrize("name", ["adamw", "sgd"])
def test_optimisers_step_as_torchs_classes_do(name):
    schedule = RECIPES["default"].changed(optimiser=name).schedule
    mine = torch.nn.Conv2d(2, 3, 3, bias=False)
    theirs, options = deepcopy(mine), {"lr": schedule.rate, "weight_decay": schedule.decay}
    optimisers = (
        Optimisers(mine, schedule, Hardware(torch.device("cpu"))),
        torch.optim.AdamW(theirs.parameters(), **options)
        if name == "adamw"
        else torch.optim.SGD(theirs.parameters(), momentum=schedule.momentum, **options),
    )
    for gradient in torch.randn(3, *mine.weight.shape):
        for layer, optimiser in zip((mine, theirs), optimisers, strict=True):
            layer.weight.grad = gradient.clone()
            optimiser.step()
    assert torch.allclose(mine.weight, theirs.weight, atol=1e-6)
