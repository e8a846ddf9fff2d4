"""Files of format 1, as written then. Every later release must still read them."""

import json

import aslant
from aslant.card import Card
from aslant.design import Design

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
