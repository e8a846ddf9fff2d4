"""Files of each format, as written then. Every later release must still read them."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import torch

import aslant
from aslant.card import Card
from aslant.design import Design
from aslant.models.detector import Detector
from aslant.models.storage import load_detector, read_tensors, write_tensors

CARD = {
    "format": 1,
    "name": "boats",
    "classes": ["ship", "buoy"],
    "thresholds": [0.3, 0.4],
    "recipe": "default",
    "directed": ["ship"],
    "nms": 0.3,
    "nms_across_classes": 0.6,
    "bands": ["gray"],
    "scaling": "auto",
    "trained_on": ["decibel"],
    "brightness": [10, 90],
    "resolution": [1, 2, 4],
    "data": ["a survey"],
    "terms": "CC0",
}
MANIFEST = {
    "format": 1,
    "areas": {},
    "cuts": [
        {
            "scene": 0,
            "scale": [2, 2],
            "size": [64, 64],
            "lefts": [0, 36],
            "tops": [0],
            "tiles": [None, "t"],
        }
    ],
    "scenes": {
        "images": [["s", 50, 32, "", "POLYGON ((20 0, 50 0, 50 32, 20 32, 20 0))"]],
        "classes": ["ship"],
        "corners": [35, 5, 45, 5, 45, 10, 35, 10],
        "front": [True],
        "labels": [0],
        "difficulty": [0],
        "image_ids": [0],
    },
}


def test_a_model_card():
    card = Card.from_json(json.dumps(CARD), "model.onnx")
    assert json.loads(card.to_json()).items() >= (CARD | {"format": 2}).items()
    assert (card.design, card.scale, card.window) == (Design(), 1, ())


def test_a_manifest_of_tiles(tmp_path):
    (tmp_path / "tiles").mkdir()
    (tmp_path / "tiles/aslant.json").write_text(json.dumps(MANIFEST))
    (tmp_path / "tiles/t.txt").write_text("34 10 54 10 54 20 34 20 ship 0")
    (tmp_path / "Task1_ship.txt").write_text("t 0.9 34 10 54 10 54 20 34 20")
    scores = aslant.evaluate(tmp_path / "tiles", predictions=tmp_path / "Task1_ship.txt")
    assert (scores.ap, scores.heading_accuracy) == (1, 1) and "merged back" in scores.protocol


def test_weights_of_format_1_had_no_backbone_in_their_names(tmp_path):
    detector = Detector(Card.from_json(json.dumps(CARD), "model"))
    state = detector.network.state_dict()
    old = {k.removeprefix("backbone."): v for k, v in state.items() if v.is_floating_point()}
    assert {"stem.conv.weight", "stage3.block1.expand.norm.bias", "boxes5.out.bias"} < old.keys()
    write_tensors(tmp_path / "model.safetensors", old, json.dumps(CARD))
    loaded = load_detector(tmp_path / "model.safetensors").network.state_dict()
    assert all(map(torch.equal, state.values(), loaded.values()))


@pytest.mark.parametrize(
    "design, digest",
    [
        ({}, "5fbba1f7bedf"),
        ({"family": "retinanet", "coder": "csl", "angle_branch": "depthwise"}, "f8d77652fb4c"),
        ({"family": "fcos"}, "168648b54ece"),
        ({"family": "s2anet", "angle_branch": "own"}, "8bcdaffae34c"),
        (
            {
                "family": "yolov4",
                "backbone": "darknet",
                "anchors": [[9, 9], [9, 9], [9, 9], [9, 9]],
                "stride4": True,
                "spp": 4,
            },
            "b057f00d0a17",
        ),
    ],
)
def test_networks_of_format_2_keep_the_names_and_shapes_of_their_weights(design, digest):
    with torch.device("meta"):
        state = Detector(Card("t", ("a",), (0,), design=Design(**design))).network.state_dict()
    shapes = sorted((name, tuple(value.shape)) for name, value in state.items())
    assert hashlib.sha256(repr(shapes).encode()).hexdigest()[:12] == digest


def test_a_stopped_run_of_format_1_resumes(tmp_path):
    stored = Path(__file__).parent / "stored"
    run = shutil.copytree(stored / "run-1", tmp_path / "run")
    done = aslant.train(stored / "bars", run, resume=True, export=False, device="cpu")
    state, _ = read_tensors(run / "checkpoint.safetensors")
    assert done.steps == 8 == state["optimisers/0.0.step"] and done.card.design.width == 0.05
