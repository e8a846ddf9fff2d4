import shutil
from itertools import product

import numpy as np
import pytest
import torch
from drawing import TINY, bars, labels_of

import aslant
from aslant import geometry
from aslant.card import Card
from aslant.cli import main
from aslant.errors import ModelError, OptionError
from aslant.models.layers import PyramidPool
from aslant.models.storage import load_detector, save_detector
from aslant.training import choices
from aslant.training.anchors import cluster, mean_best_iou
from aslant.training.batches import Batcher
from aslant.training.hardware import Hardware
from aslant.training.learner import Learner
from aslant.training.loss import Loss
from aslant.training.optimisers import Optimisers, rate_share
from aslant.training.recipe import parse_settings
from aslant.training.recipes import RECIPES, find_recipe
from aslant.training.sampling import Sampler
from aslant.training.starting import load_backbone, seeded
from aslant.training.tiles import Tiles

CPU = Hardware(torch.device("cpu"))


def built(recipe, **card):
    return seeded(Card("t", ("bar",), (0.25,), recipe.name, design=recipe.design, **card), 0)


def steps_and_survives_saving(recipe, folder):
    rng = np.random.default_rng(0)
    pixels, corners = bars(rng, 256)
    tiles = Tiles.of([pixels], labels_of(geometry.from_corners(corners)))
    recipe = recipe.changed(crop=64, batch=2)
    recipe = choices.settle(recipe, tiles.labels, tiles.sizes, ["bar"], 0, 0)
    detector, batcher = built(recipe), Batcher(tiles, CPU.device, True, False)
    before = next(detector.parameters()).clone()
    loss = Loss(recipe.objective, recipe.design, tiles.labels, 1, False)
    learner = Learner(detector, loss, recipe, CPU)
    plan = Sampler(tiles, recipe.feed, recipe.design).draw(rng, 0.1)
    parts = learner.learn(*batcher.finish(batcher.stage(plan)), 0, 0.1)
    assert parts.isfinite().all() and parts[1] > 0 and (parts[2] > 0) != recipe.design.upright
    assert not torch.equal(before, next(learner.average.parameters()))
    save_detector(learner.average, folder / "model.safetensors")
    image = torch.tensor(pixels[None, :64, :96])
    with torch.no_grad():
        loaded = load_detector(folder / "model.safetensors")
        assert torch.allclose(learner.average(image), loaded(image), rtol=1e-4, atol=1e-3)
    (folder / "model.safetensors").unlink()


AT_FULL_SIZE = "default", "medium", "s2anet-fourier", "yolov4-4-spp4-obb"  # the rest run narrowed


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n not in AT_FULL_SIZE)) for n in RECIPES]
)
def test_a_recipe_at_full_size_takes_a_step_and_survives_saving(name, tmp_path):
    steps_and_survives_saving(RECIPES[name], tmp_path)


HEADS = "default", "fcos-csl", "s2anet", "yolov4-anchors"


@pytest.mark.parametrize(
    "name, coder",
    [
        *product(HEADS, ["direct", "csl", "fourier"]),
        ("retinanet-csl", "csl"),
        ("yolov4", "upright"),
    ],
)
def test_every_coder_goes_on_every_head(name, coder, tmp_path):
    changes = {"coder": coder, "bins": 12, "radius": 2, "backbone": "plain"}
    changes |= {"width": 0.125, "depth": 0.1}
    steps_and_survives_saving(RECIPES[name].changed(**changes), tmp_path)


@pytest.mark.parametrize(
    "name, cells, pools",
    [
        ("yolov4", [76, 38, 19], 1),
        ("yolov4-spp3", [76, 38, 19], 3),
        ("yolov4-4", [152, 76, 38, 19], 1),
        ("yolov4-4-spp4", [152, 76, 38, 19], 4),
    ],
)
def test_yolov4_has_the_published_shape(name, cells, pools):
    with torch.device("meta"):
        network = built(RECIPES[name].changed(anchors=[(9, 9)] * 3 * len(cells))).network
        assert [level.width for level in network(torch.zeros(2, 3, 608, 608))[0].levels] == cells
    assert sum(isinstance(module, PyramidPool) for module in network.modules()) == pools
    if name == "yolov4":  # 63.9 million, as in Darknet with one class
        assert sum(w.numel() for w in network.parameters()) == pytest.approx(63.9e6, rel=0.002)


def test_the_published_schedules():
    yolo, csl = RECIPES["yolov4"].schedule, RECIPES["fcos-csl"].changed(backbone="plain", width=0.1)
    shares = [rate_share(yolo, 1000, epoch / 300) for epoch in (49, 51, 101)]
    assert shares == pytest.approx([1, 0.1, 0.01])
    network = built(csl).network
    groups = Optimisers(network, csl.schedule, CPU).groups
    slow = {id(weight) for group in groups if group.full_rate < 2e-4 for weight in group.weights}
    assert slow == set(map(id, network.outputs.angles.parameters()))


def test_settings_come_from_text_and_toml(tmp_path, capsys):
    texts = ["bins=90", "window=pulse", "zoom=0.5,2", "anchor-angles=[0, 45]", "mirror=false"]
    recipe = RECIPES["retinanet-csl"].changed(**parse_settings(texts))
    assert (recipe.design.bins, recipe.feed.zoom, recipe.feed.mirror) == (90, (0.5, 2), "no")
    for name in RECIPES:
        with pytest.raises(SystemExit):
            main(["recipes", name])
        (tmp_path / "mine.toml").write_text(capsys.readouterr().out, "utf-8-sig")
        assert find_recipe(tmp_path / "mine.toml") == RECIPES[name]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("bin=90", "did you mean bins"),
        ("bins=many", "whole number"),
        ("bins=2", "from 4 to 720"),
        ("coder=polar", "choose from fourier"),
        ("crop=100", "multiple of 32"),
        ("zoom=1", "needs 2 values"),
        ("rate=nan", "rate must be"),
    ],
)
def test_a_bad_setting_is_named(text, cause):
    with pytest.raises(OptionError, match=cause):
        RECIPES["default"].changed(**parse_settings([text]))


def test_a_self_supervised_checkpoint_is_found_under_its_prefix(tmp_path):
    recipe = RECIPES["medium"]
    state = built(recipe).network.backbone.body.state_dict()
    state = {name: torch.rand(value.shape) for name, value in state.items()}
    wrapped = {f"module.encoder_q.{name}": value for name, value in state.items()}
    torch.save({"epoch": 200, "state_dict": wrapped}, tmp_path / "moco.pth")
    detector = built(recipe, bands=("gray",))
    load_backbone(detector, str(tmp_path / "moco.pth"))
    body = detector.network.backbone.body
    assert torch.equal(body.layer4[1].conv2.weight, state["layer4.1.conv2.weight"])
    assert torch.allclose(body.conv1.weight[:, 0], state["conv1.weight"].sum(1))
    with pytest.raises(ModelError, match=r"moco.pth: has no .* that fits resnet50"):
        load_backbone(built(RECIPES["large"]), str(tmp_path / "moco.pth"))
    with pytest.raises(ModelError, match="unknown backbone"):
        built(recipe.changed(backbone="local-dir:elsewhere"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["medium", "large"])
def test_imagenet_weights_come_from_timm(name, bar_data, tmp_path):
    options = {"epochs": 5, "settings": {"crop": 96, "batch": 4}, "export": False}
    run = aslant.train(bar_data, tmp_path / "run", recipe=name, **options)
    assert run.card.data[0].startswith("timm/resnet") and run.scores.ap50 > 0.5


def test_clustering_finds_the_sizes_that_are_there(bar_data):
    true = np.array([[10.0, 20], [60, 30], [300, 310]])
    rng = np.random.default_rng(0)
    sides = np.repeat(true, [900, 90, 10], 0) * rng.uniform(0.995, 1.005, (1000, 2))
    assert cluster(sides, 3) == pytest.approx(true, rel=0.02)
    assert mean_best_iou(sides, cluster(sides, 3, "kmeans")) < mean_best_iou(
        sides, cluster(sides, 3)
    )
    found = aslant.anchors(bar_data)
    assert found["kmeans++"].mean_best_iou > 0.85 > found["stock"].mean_best_iou


def test_a_comparison_trains_each_variant_once(bar_data, tmp_path):
    def compare():
        options = {"seeds": (2, 1), "epochs": 1, "settings": TINY, "timed": False, "device": "cpu"}
        return aslant.compare(bar_data, tmp_path, ["default", "coder=csl bins=30"], **options)

    first = compare()
    assert [len(variant.runs) for variant in first.variants] == [2, 1]
    assert first.variants[1].parameters > first.variants[0].parameters
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("checkpoint.*")}
    assert str(compare()) == str(first) and "±" in str(first)
    assert written == {path: path.stat().st_mtime_ns for path in written} and len(written) == 3


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in RECIPES if name not in ("medium", "large")])
def test_a_narrowed_recipe_overfits_real_tiles(name, data, tmp_path):
    for split in ("train", "val"):
        (tmp_path / split).mkdir()
        for stem in ("000006", "000015", "000049", "000050"):
            for file in (data / "ssdd").rglob(f"{stem}.*"):
                shutil.copy(file, tmp_path / split)
    recipe = RECIPES[name]
    narrow = {"width": 0.125, "depth": 0.2, "crop": 128, "batch": 4, "scale": 0.75}
    narrow |= {"backbone": "plain", "width": 0.25, "rate": 2e-3} if recipe.design.from_timm else {}
    fast = {"optimiser": "muon", "rate": 6e-3, "fall": "linear", "small_first": 0, "zoom": (1, 1)}
    fixed = {"rotation": "none", "mirror": "no", "colour": 0}
    # CSL's angle loss outweighs the box's many times over, so boxes take longer.
    epochs = 200 if recipe.design.coder == "csl" else 100
    if recipe.design.family == "retinanet":  # one anchor in nine learns each small ship
        epochs, fixed = 400, fixed | {"crop": 192, "mosaic": 1}
    options = {
        "epochs": epochs,
        "settings": fast | narrow | fixed,
        "export": False,
        "report": False,
    }
    run = aslant.train(tmp_path, tmp_path / "run", recipe=name, start="scratch", **options)
    print(f"{name}: AP50 {run.scores.ap50:.2f}, AP75 {run.scores.ap75:.2f}")
    assert run.scores.ap50 >= 0.9
