import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from drawing import bars, labels_of
from helpers import degrees, seeds
from hypothesis import given, settings

from aslant import geometry
from aslant.design import Design
from aslant.training import choices
from aslant.training.batches import Batcher
from aslant.training.recipe import Feed
from aslant.training.recipes import RECIPES
from aslant.training.sampling import Pieces, Sampler
from aslant.training.tiles import Tiles
from aslant.training.warping import warp_on_device, warp_on_host

FEED = Feed(crop=128, batch=4, rotation="any", mirror="yes", colour=0)
CPU = torch.device("cpu")


def piece(side=100, turn=0.0, mirror=1.0):
    bounds, middle = np.array([[0.0, 0, side, side]]), np.full((1, 2), side / 2)
    return Pieces(np.zeros(1, int), bounds, middle, *np.array([[1.0], [turn], [mirror]]))


def bar_tiles(rng, count=3):
    images, corners = zip(*(bars(rng, size) for size in rng.choice([128, 192], count)), strict=True)
    owners, corners = np.repeat(range(count), list(map(len, corners))), np.concatenate(corners)
    headings, noses = geometry.heading_of(corners), corners[:, :2].mean(1, keepdims=True)
    return Tiles.of(
        images, labels_of(geometry.from_corners(corners), owners, 0, headings, False, noses)
    )


def pixels_of(tiles, plan, resident=True):
    batcher = Batcher(tiles, CPU, resident, static=False)
    return ((batcher.finish(batcher.stage(plan))[0] + 1.78) * 64).permute(0, 2, 3, 1).numpy()


def test_a_mirrored_box_is_transformed_and_then_normalised():
    moved = piece(mirror=-1.0).move(labels_of(degrees((30, 40, 20, 10, 30)), headings=0.5))
    assert moved.boxes == pytest.approx(degrees((70, 40, 20, 10, -30)))
    assert moved.headings == pytest.approx([math.pi - 0.5])


def test_a_box_across_the_border_keeps_its_angle_and_size():
    tiles = Tiles.of([np.zeros((100, 100, 3), np.uint8)], labels_of(degrees((10, 5, 80, 20, 20))))
    feed = replace(FEED, rotation="none", mirror="no", zoom=(1, 1))
    plan = Sampler(tiles, feed, Design()).draw(np.random.default_rng(0), 0)
    assert len(plan.bounds) > 3
    assert np.allclose(plan.labels.boxes[:, 2:], degrees((10, 5, 80, 20, 20))[:, 2:])


@settings(max_examples=15)
@given(seeds)
def test_pixels_boxes_headings_and_keypoints_move_together(seed):
    rng = np.random.default_rng(seed)
    tiles = bar_tiles(rng)
    plan = Sampler(tiles, FEED, Design()).draw(rng, rng.random())
    pixels, labels = pixels_of(tiles, plan), plan.labels
    assert np.allclose(pixels, pixels_of(tiles, plan, resident=False), atol=0.1)
    forward = np.c_[np.cos(labels.headings), np.sin(labels.headings)] * labels.boxes[:, 2:3]
    assert labels.keypoints[:, 0] == pytest.approx(labels.boxes[:, :2] + forward / 2)
    assert np.abs(np.sin(labels.headings - labels.boxes[:, 4])).max() < 1e-6
    for along, green in ((0.38, 120), (-0.38, 220)):
        points = labels.boxes[:, :2] + along * forward
        shown = ((points > plan.bounds[:, :2]) & (points < plan.bounds[:, 2:])).all(1)
        x, y = points[shown].astype(int).T
        assert shown.any() and pixels[labels.tiles[shown], y, x, 1] == pytest.approx(green, abs=25)


@pytest.mark.parametrize("bands", [1, 3, 5])
def test_the_warp_of_a_gpu_is_that_of_a_cpu(bands):
    rng = np.random.default_rng(0)
    images = [rng.integers(0, 256, (side, 90, bands), np.uint8) for side in (1, 70, 200)]
    tiles = Tiles.of(images, labels_of([(40, 40, 20, 10, 0)] * 2, [1, 2]))
    plan = Sampler(tiles, replace(FEED, colour=0.5, background=0.5), Design()).draw(rng, 0)
    staged = Batcher(tiles, CPU, True, False).stage(plan)
    given = torch.from_numpy(tiles.pixels), staged.places, staged.maps, plan.size, *plan.split
    assert torch.allclose(warp_on_host(*given), warp_on_device(*given), atol=0.05)


def test_an_unturned_piece_is_the_image_itself_with_padding_round_it():
    image = np.random.default_rng(0).integers(0, 255, (64, 64, 5), np.uint8)
    tiles = Tiles.of([image], labels_of([(32, 32, 9, 9, 0)]))
    plan = Sampler(tiles, replace(FEED, batch=2), Design()).draw(np.random.default_rng(0), 0)
    pixels = pixels_of(tiles, plan._replace(pieces=piece(128).take(np.zeros(8, int))))[0]
    assert pixels[:64, :64] == pytest.approx(image, abs=1e-3)
    assert np.allclose(pixels[64:], 114)


def test_cut_objects_are_ignored_and_whole_ones_wanted():
    rng = np.random.default_rng(1)
    plan = Sampler(bar_tiles(rng), replace(FEED, batch=16), Design()).draw(rng, 0)
    corners, bounds = geometry.to_corners(plan.labels.boxes), plan.bounds[:, None]
    whole = ((corners >= bounds[..., :2]) & (corners <= bounds[..., 2:])).all((1, 2))
    centres = plan.labels.boxes[:, :2]
    outside = ((centres < plan.bounds[:, :2]) | (centres > plan.bounds[:, 2:])).any(1)
    assert whole.any() and not plan.labels.ignored[whole].any()
    assert outside.any() and plan.labels.ignored[outside].all()


def test_rare_classes_and_background_are_drawn():
    classes = np.arange(100) == 0
    labels = labels_of([(64, 64, 20, 10, 0)] * 100, np.arange(100), classes.astype(int))
    tiles = Tiles.of([np.zeros((128, 128, 1), np.uint8)] * 200, labels)
    plan = Sampler(tiles, replace(FEED, batch=1000), Design()).draw(np.random.default_rng(0), 0)
    assert 0.025 < (plan.pieces.tiles == 0).mean() < 0.05
    assert 0.05 < (plan.pieces.tiles >= 100).mean() < 0.1


def test_round_classes_and_upright_recipes_keep_upright_boxes():
    rng = np.random.default_rng(0)
    tiles = bar_tiles(rng)
    for sampler in (
        Sampler(tiles, FEED, Design(), [0]),
        Sampler(tiles, FEED, Design(coder="upright")),
    ):
        assert not sampler.draw(rng, 0).labels.boxes[:, 4].any()


@pytest.mark.parametrize("low, high", [(30, 60), (75, -75)])
def test_focus_fills_a_range_that_the_labels_lack(low, high):
    tiles = Tiles.of([np.zeros((128, 128, 1), np.uint8)], labels_of([(64, 64, 20, 10, 0)]))
    feed = replace(FEED, batch=100, rotation="none", focus=((low, high),))
    angles = Sampler(tiles, feed, Design()).draw(np.random.default_rng(0), 0).labels.boxes[:, 4]
    turned = np.degrees(angles[np.abs(angles) > 1e-9])
    assert 0.3 < len(turned) / len(angles) < 0.5 and ((turned - low) % 180 <= 30).all()


def test_small_images_come_first():
    rng = np.random.default_rng(0)
    sampler = Sampler(bar_tiles(rng), replace(FEED, small_first=0.5), Design())
    assert (sampler.draw(rng, 0.4).size, sampler.draw(rng, 0.6).size) == (96, 128)


def settled(angles, sides=(40, 15), **columns):
    boxes = np.c_[np.full((len(angles), 2), 200), np.tile(sides, (len(angles), 1)), angles]
    labels = labels_of(boxes, np.arange(len(angles)), **columns)
    sizes = np.full((len(angles), 2), 2000)
    return choices.settle(RECIPES["default"], labels, sizes, ["a"], 0, 0).feed


def test_rotation_and_mirroring_follow_the_angles_of_the_labels():
    rng = np.random.default_rng(0)
    even, lean = rng.uniform(-1.57, 1.57, 400), rng.normal(0, 0.2, 400)
    assert (settled(even).rotation, settled(even).mirror) == ("any", "yes")
    assert (settled(lean).rotation, settled(lean).mirror) == ("half", "yes")
    assert settled(lean + 0.4).mirror == "no"
    assert settled(lean, headings=lean).rotation == "none"
    assert settled(rng.choice([0, -math.pi / 2], 400)).rotation == "quarter"
    assert settled(lean[:3] + 0.4).rotation == "any"  # three images are no evidence
    assert settled(lean * 0, (30, 30)).round == ("a",) and settled(even, (30, 30)).round == ()


@pytest.mark.parametrize("sides, scale", [((40, 15), 1), ((1200, 40), 0.32), ((10, 4), 2.5)])
def test_scale_follows_the_objects(sides, scale):
    assert choices.choose_scale(np.array([[0, 0, *sides, 0]] * 9, float)) == scale
