import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from helpers import share_found

import aslant
from aslant.card import Card
from aslant.detection import model_files
from aslant.detection.model_files import BUNDLED
from aslant.errors import ModelError
from aslant.models.storage import load_detector, read_tensors, save_detector, write_tensors

AERIAL = BUNDLED / "aerial"


@pytest.fixture(scope="module")
def detector():
    return load_detector(AERIAL / "model.safetensors")


def test_the_bundle_is_small_and_both_files_carry_the_card(model, detector):
    assert sum(path.stat().st_size for path in AERIAL.iterdir()) < 10e6
    assert model.card == detector.card and "non-commercial" in model.card.terms


def test_the_bundled_graph_has_standard_operators_only():
    graph = onnx.load(AERIAL / "model.onnx")
    assert {node.domain for node in graph.graph.node} == {""} and not graph.functions


def test_the_sparse_box_branch_equals_the_dense_one(detector):
    images = torch.randn(2, 3, 64, 96, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        sparse, dense = (detector.network.candidates(images, s) for s in (torch.zeros(1), None))
    order = sparse.images.argsort(stable=True)
    for mine, theirs in zip(sparse, dense, strict=True):
        assert torch.allclose(mine[order].float(), theirs.float(), atol=1e-4)


def test_torch_int8_and_a_float_export_agree(model, float_export, drawn):
    expected = aslant.load(AERIAL / "model.safetensors", "cpu").detect(drawn, window=640)
    exported = aslant.load(float_export.path).detect(drawn, window=640)
    assert (
        len(exported) == len(expected) and share_found(expected.boxes, exported.boxes, 0.999) == 1
    )
    assert share_found(expected.boxes, model.detect(drawn).boxes, 0.8) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_is_chosen_and_agrees(model, drawn):
    on_gpu = aslant.load()
    assert on_gpu.device == "cuda"
    assert share_found(model.detect(drawn).boxes, on_gpu.detect(drawn).boxes, 0.8) == 1


def test_auto_asks_torch_for_cuda_when_it_is_present(monkeypatch):
    monkeypatch.setattr(model_files, "_cuda_present", lambda: True)
    monkeypatch.setattr("aslant.detection.torch_runtime.TorchRuntime", lambda *given: given)
    assert model_files.load_runtime("aerial") == (AERIAL / "model.safetensors", "cuda")
    assert model_files.load_runtime(AERIAL / "model.onnx").device == "cpu"


@pytest.mark.parametrize("instructions", ["AVX2", "AVX512_CORE"])
def test_int8_is_right_without_vnni(model, drawn, tmp_path, instructions):
    np.save(tmp_path / "in.npy", drawn)
    script = (
        "import aslant, numpy; found = aslant.load(device='cpu').detect(numpy.load('in.npy'));"
        "numpy.savez('out', boxes=found.boxes, scores=found.scores)"
    )
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    found, expected = np.load(tmp_path / "out.npz"), model.detect(drawn)
    assert found["scores"] == pytest.approx(expected.scores, abs=0.02)
    assert share_found(expected.boxes, found["boxes"], 0.85) == 1


def test_int8_weights_cannot_overflow_a_pair_sum():
    weights = [w for w in onnx.load(AERIAL / "model.onnx").graph.initializer if len(w.dims) == 4]
    assert len(weights) > 30
    assert max(np.abs(onnx.numpy_helper.to_array(w).astype(int)).max() for w in weights) <= 64


def test_weights_and_card_survive_saving(detector, tmp_path):
    save_detector(detector, tmp_path / "model.safetensors")
    loaded = load_detector(tmp_path / "model.safetensors")
    assert loaded.card == detector.card
    assert all(map(torch.equal, loaded.state_dict().values(), detector.state_dict().values()))
    with pytest.raises(ModelError, match="do not fit"):
        load_detector(tmp_path / "model.safetensors", replace(detector.card, bands=("gray",)))


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"format": 99}, "upgrade Aslant"),
        ({"thresholds": []}, "a threshold"),
        ({"classes": ["a"] * 20_000}, "10,000 classes"),
        ({"classes": ["a"] * 2_000_000}, "4,000,000 characters"),
        ({"bands": ["a"] * 2000}, "1,024 bands"),
        ({"bands": [1, 2, 3]}, "must be text"),
        ({"nms": float("nan")}, "nms must be"),
        ({"nms_across_classes": "high"}, "must be a number"),
        ({"resolution": [0, 0, 0]}, "resolution must be"),
        ({"resolution": [3, 2, 1]}, "lowest first"),
        ({"brightness": [0, 10**400]}, "too large"),
        ({"window": [320.5, 320]}, "whole number"),
        ({"design": {"bins": 10**9}}, "bins must be"),
        ({"design": None}, "damaged"),
    ],
)
def test_an_absurd_card_is_refused(model, change, cause):
    with pytest.raises(ModelError, match=f"m.onnx: .*{cause}"):
        Card.from_json(json.dumps(json.loads(model.card.to_json()) | change), "m.onnx")


def test_a_deeply_nested_card_in_a_graph_is_refused(tmp_path):
    graph = onnx.load(AERIAL / "model.onnx")
    onnx.helper.set_model_props(graph, {"aslant": "[" * 100_000})
    onnx.save(graph, tmp_path / "m.onnx")
    with pytest.raises(ModelError, match=r"m.onnx: its model card is damaged"):
        aslant.load(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "design, cause",
    [
        ({"backbone": "resnet152"}, "do not fit"),
        ({"backbone": "regnety_2560"}, "500,000,000 is the most"),
        ({"family": "retinanet", "coder": "csl", "bins": 720, "anchor_angles": [0] * 999}, "most"),
    ],
)
def test_a_network_that_the_file_lacks_is_never_built(
    detector, design, cause, tmp_path, monkeypatch
):
    card = replace(detector.card, design=replace(detector.card.design, **design))
    write_tensors(tmp_path / "m.safetensors", detector.network.state_dict(), card.to_json())
    monkeypatch.setattr("aslant.models.storage.Detector", None)
    with pytest.raises(ModelError, match=f"m.safetensors: .*{cause}"):
        load_detector(tmp_path / "m.safetensors")


@pytest.mark.parametrize("name, value", [("conv.weight", torch.nan), ("norm.running_var", -1)])
def test_weights_that_would_find_nothing_are_refused(name, value, tmp_path):
    weights, note = read_tensors(AERIAL / "model.safetensors")
    weights[f"out3.{name}"] = torch.full_like(weights[f"out3.{name}"], value)
    write_tensors(tmp_path / "m.safetensors", weights, note)
    with pytest.raises(ModelError, match=r"m.safetensors: its weights are damaged"):
        load_detector(tmp_path / "m.safetensors")
