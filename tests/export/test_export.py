import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from helpers import share_found
from PIL import Image

import aslant
from aslant.api.deploying import checked_graph
from aslant.card import Card
from aslant.detection.model_files import BUNDLED
from aslant.detection.torch_runtime import TorchRuntime
from aslant.errors import ModelError, OptionError, OutputError
from aslant.export import slimming
from aslant.export.agreement import check_agreement
from aslant.export.graph import to_onnx
from aslant.export.quantisation import quantise
from aslant.export.running import in_onnx_runtime, in_openvino
from aslant.models.detector import as_input
from aslant.models.storage import load_detector, save_detector
from aslant.training.recipes import RECIPES
from aslant.training.rounding import round_as_int8
from aslant.training.starting import seeded

AERIAL = BUNDLED / "aerial/model.safetensors"
PIXELS = torch.randint(255, (2, 96, 160, 3), generator=torch.Generator().manual_seed(0)).byte()
ONE_A_FAMILY = "fcos-csl", "s2anet-fourier", "yolov4-4-spp4-obb"


def untrained(name, **changes):
    """A narrow network whose outputs vary, as a trained one's do."""
    recipe = RECIPES[name].changed(width=0.125, depth=0.2, **changes)
    design = (
        recipe.changed(backbone="plain").design
        if "resnet50" in recipe.design.backbone
        else recipe.design
    )
    if design.family == "yolov4":
        design = recipe.changed(anchors=[(9, 20), (30, 11)] * len(design.strides)).design
    detector = seeded(Card("t", ("a", "b"), (0.25, 0.25), name, design=design), 0)
    with torch.no_grad():
        for norm in detector.modules():
            norm.momentum = 0.95  # so that one pass settles its statistics
        detector.network(as_input(PIXELS))
        for key, weight in detector.named_parameters():
            weight *= 3 if key.endswith("out.weight") else 1
    return detector.eval()


def is_standard(graph):
    return {node.domain for node in graph.graph.node} == {""} and not graph.functions


def test_an_export_is_standard_and_carries_no_paths(float_export):
    graph = onnx.load(float_export.path)
    assert float_export.gap < 0.1 and is_standard(graph) and graph.opset_import[0].version == 18
    assert str(Path(aslant.__file__).parent).encode() not in float_export.path.read_bytes()


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n not in ONE_A_FAMILY)) for n in RECIPES]
)
def test_every_recipe_exports_and_agrees_on_a_mixed_batch(name):
    changes = {"coder": "csl", "bins": 36, "keypoints": 2} if name == "s2anet-fourier" else {}
    graph, gap = checked_graph(untrained(name, **changes))
    assert gap < 0.1 and is_standard(graph)


def test_a_mismatch_fails_loudly(float_export, drawn):
    detector = load_detector(AERIAL)
    with torch.no_grad():
        detector.network.boxes3.out.bias[0] += 0.05  # 0.4 px
    with pytest.raises(ModelError, match=r"0.4 px from the original"):
        check_agreement(detector, onnx.load(float_export.path), [drawn[:512, :640]])


def test_a_static_export_has_fixed_shapes_and_detects_without_torch(bar_run, bar_data, tmp_path):
    aslant.export_model(bar_run[0], path := tmp_path / "edge.onnx", size=(288, 256))
    graph = onnx.load(path).graph
    assert [side.dim_value for side in graph.output[0].type.tensor_type.shape.dim] == [1512, 9]
    assert "NonZero" not in {node.op_type for node in graph.node}
    scene = np.tile(np.asarray(Image.open(bar_data / "val/val0.png")), (3, 4, 1))
    window, models = scene[:256, :288].copy(), (bar_run[0].folder / "model.safetensors", path)
    expected, found = (aslant.load(model, "cpu").detect(window) for model in models)
    assert len(found) == len(expected) >= 16
    assert share_found(expected.boxes, found.boxes, 0.99) == 1
    assert 46 <= len(aslant.load(path).detect(scene)) <= 50  # of 48, over several windows
    script = (
        "import sys; sys.modules['torch'] = None; import aslant;"
        f"assert aslant.evaluate({str(bar_data)!r}, {str(path)!r}).ap50 > 0.95"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_reader_in_the_docs_finds_what_aslant_finds(float_export, drawn, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/deploying.md").read_text("utf-8")
    code = next(c for c in re.findall(r"```python\n(.*?)```", page, re.S) if "onnxruntime" in c)
    monkeypatch.chdir(float_export.path.parent)
    Image.fromarray(drawn[:700, :1000]).save("scene.png")
    exec(code, names := {})
    expected = aslant.load(float_export.path).detect("scene.png")
    boxes = np.array([row[:5] for row in names["found"]])
    assert abs(len(boxes) - len(expected)) <= 1 < len(boxes)
    assert share_found(expected.boxes, boxes, 0.99) == 1


@pytest.mark.parametrize("name", ["default", "retinanet-csl", "s2anet", "yolov4-4-spp4-obb"])
def test_a_pruned_network_is_smaller_and_survives_saving(name, tmp_path):
    detector = seeded(untrained(name).card, 0)
    before = sum(weight.numel() for weight in detector.parameters())
    slimming.prune(detector, 0.4)
    assert sum(weight.numel() for weight in detector.parameters()) < 0.95 * before
    save_detector(detector, tmp_path / "model.safetensors")
    with torch.no_grad():
        assert torch.equal(detector(PIXELS), load_detector(tmp_path / "model.safetensors")(PIXELS))


def test_a_separable_angle_branch_starts_as_near_as_it_can():
    detector = untrained("fcos-csl")
    weight = detector.network.outputs.angles.out.weight
    weight.data = weight[:, :, :1, :1] * weight[:1] * 100
    slim = slimming.with_depthwise_angles(detector)
    with torch.no_grad():
        old, new = (model.network(as_input(PIXELS))[0].terms for model in (detector, slim))
    assert torch.allclose(old, new, atol=1e-3 * old.abs().max())


def test_rounding_in_training_is_small_and_passes_gradients():
    exact = load_detector(AERIAL).network
    round_as_int8(rounding := deepcopy(exact))
    a, b = (network(as_input(PIXELS))[0].logits for network in (exact, rounding))
    b.sum().backward()
    assert 0 < (a - b).abs().mean() < 0.05 * a.abs().mean()
    assert rounding.backbone.stem.conv.weight.grad.any()


def test_int8_leaves_the_boxes_between_two_stages_alone():
    nodes = quantise(to_onnx(untrained("s2anet")), list(PIXELS.numpy())).graph.node
    rounded = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    trigonometry = [node for node in nodes if node.op_type in ("Exp", "Cos", "Mul", "Sub", "Div")]
    assert trigonometry and all(rounded.isdisjoint(node.input) for node in trigonometry)
    assert all(
        rounded >= set(node.input[:2])
        for node in nodes
        if node.op_type == "Conv" and node.input[0] != "planes"
    )


def test_int8_runs_every_convolution_on_bytes_and_finds_the_same(float_export, drawn, tmp_path):
    samples = [drawn[top : top + 256, :384].copy() for top in (0, 200, 400)]
    small = quantise(onnx.load(float_export.path), samples)
    weights = [onnx.numpy_helper.to_array(w) for w in small.graph.initializer if len(w.dims) == 4]
    assert len(weights) == 35 and all(w.dtype == np.int8 and abs(w).max() <= 64 for w in weights)
    onnx.save(small, tmp_path / "small.onnx")
    expected = aslant.load(float_export.path).detect(drawn, score=0.5)
    found = aslant.load(tmp_path / "small.onnx").detect(drawn)
    assert is_standard(small) and share_found(expected.boxes, found.boxes, 0.8) > 0.95
    feed = {"pixels": np.stack(samples), "min_score": np.array([0.25], np.float32)}
    rows = [len(start(small)(feed)[0]) for start in (in_onnx_runtime, in_openvino)]
    assert rows[0] == pytest.approx(rows[1], rel=0.05) and rows[0] > 10


def test_pruning_more_leaves_less():
    def weights_left(share):
        slimming.prune(detector := load_detector(AERIAL), share)
        return sum(weight.numel() for weight in detector.parameters())

    assert weights_left(0.8) > weights_left(0.9)


@pytest.mark.slow
def test_a_loss_of_accuracy_is_refused_unless_forced(bar_run, bar_data, tmp_path):
    lines, options = [], {"data": bar_data, "prune": 0.9, "qat": True, "epochs": 0.1}
    with pytest.raises(ModelError, match=r"not written, since it lost .* --force"):
        aslant.export_model(bar_run[0], tmp_path / "a.onnx", **options, log=lines.append)
    assert not list(tmp_path.iterdir()) and [line[:6] for line in lines[1:]] == ["before", "after "]
    done = aslant.export_model(bar_run[0], tmp_path / "a.onnx", **options, force=True)
    assert done.after.scores.ap < done.before.scores.ap and done.path.exists()


@pytest.mark.parametrize(
    "out, options, error, cause",
    [
        ("a.onnx", {"int8": True}, OptionError, "need --data"),
        ("a.bin", {}, OutputError, ".onnx"),
        ("a.onnx", {"size": 1000}, OptionError, "multiple of 32"),
    ],
)
def test_bad_options_stop_before_the_work(out, options, error, cause, tmp_path):
    with pytest.raises(error, match=cause):
        aslant.export_model("aerial", tmp_path / out, **options)


def test_windows_that_wait_together_run_as_one_batch_in_half_precision(drawn):
    """The path that CUDA takes, on the CPU."""
    runtime, batches = TorchRuntime(AERIAL, "cpu"), []
    windows = [drawn[top : top + 192, 96:352].copy() for top in (0, 160, 320, 480)]
    infer, _ = runtime.prepare(192, 256, 4, True)
    expected = [infer(window, 0.3) for window in windows]
    runtime.batched = runtime.half = True
    runtime._detector.register_forward_pre_hook(lambda _, given: batches.append(len(given[0])))
    with ThreadPoolExecutor(4) as pool:
        with runtime._running:
            results = [pool.submit(infer, window, 0.25) for window in windows]
            while len(runtime._waiting) < 4:
                time.sleep(0.001)
        assert sum(map(len, expected)) > 10
        for rows, result in zip(expected, results, strict=True):
            assert not len(rows) or share_found(rows[:, :5], result.result()[:, :5], 0.97) == 1
    assert batches == [4]
