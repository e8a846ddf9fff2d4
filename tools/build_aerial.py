"""Trains the bundled model: python tools/build_aerial.py WEIGHTS DATA RUN [--resume]

WEIGHTS are the network's first weights, trained on dota-tiles/train alone. DATA holds dota-tiles
and dota-extra-vehicles, of which only train is read. RUN is a new folder for the run.
"""

import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import aslant
from aslant.card import Card
from aslant.cli.running import live_status
from aslant.models.storage import load_detector, save_detector
from aslant.objects import Objects

BUNDLE = Path(__file__).parents[1] / "src" / "aslant" / "bundled" / "aerial"
CLASSES = (
    *("plane", "ship", "storage-tank", "baseball-diamond", "tennis-court", "basketball-court"),
    *("ground-track-field", "harbor", "bridge", "large-vehicle", "small-vehicle", "helicopter"),
    *("roundabout", "soccer-ball-field", "swimming-pool"),
)
DIRECTED = ("plane", "ship", "large-vehicle", "small-vehicle", "helicopter")
CARD = Card(
    name="aerial",
    classes=CLASSES,
    thresholds=(0.25,) * len(CLASSES),
    directed=DIRECTED,
    resolution=(0.09, 0.24, 0.32),  # cars and small boats fade fast beyond 0.32 m
    data=(
        "DOTA v1.0, training split (Xia, Bai, Ding et al., CVPR 2018)",
        "iSAID's vehicles in the same images (Waqas Zamir et al., CVPRW 2019)",
    ),
    terms="Academic, non-commercial use only, as for DOTA and iSAID.",
)
EPOCHS = 5
# A low rate and whole tiles, since the weights have converged and the large classes must stay.
SETTINGS = {"same_model": True, "rate": 4e-4, "crop": 448, "batch": 6, "mosaic": 0.5}


def labels_with_extra_vehicles(data: Path, split: str) -> tuple[Objects, np.ndarray]:
    """DOTA's labels and the vehicles that it leaves out, and which of all these are the latter."""
    images = data / "dota-tiles" / split / "images"
    dota = aslant.read_labels(data / "dota-tiles", split)
    dota = dota.with_first_edge_as_front(np.isin(dota.names, DIRECTED))
    with warnings.catch_warnings(action="ignore"):  # of the tiles that have no extra vehicles
        extra = aslant.read_labels(data / "dota-extra-vehicles" / split, images=images)
    both = Objects.join([dota, extra], CLASSES)
    numbers = {image.name: number for number, image in enumerate(dota.images)}
    owners = np.array([numbers[image.name] for image in both.images])[both.image_ids]
    return replace(both, image_ids=owners, images=dota.images), np.arange(len(both)) >= len(dota)


def main(weights: Path, data: Path, run: Path, resume: bool) -> None:
    with tempfile.TemporaryDirectory() as folder, live_status() as watch:
        save_detector(load_detector(weights, CARD), start := Path(folder) / "first.safetensors")
        labels, _ = labels_with_extra_vehicles(data, "train")
        options = {"start": start, "epochs": EPOCHS, "settings": SETTINGS, "resume": resume}
        aslant.train(labels, run, **options, log=print, watch=watch)
    bundle(run)


def bundle(run: Path) -> None:
    import onnx

    from aslant.card import METADATA_KEY
    from aslant.export.graph import save_graph

    detector, graph = load_detector(run / "model.safetensors"), onnx.load(run / "model.onnx")
    detector.card = replace(detector.card, name=CARD.name, data=CARD.data)
    onnx.helper.set_model_props(graph, {METADATA_KEY: detector.card.to_json()})
    save_detector(detector, BUNDLE / "model.safetensors", torch.float16)
    save_graph(graph, BUNDLE / "model.onnx")


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[4:] not in ([], ["--resume"]):
        raise SystemExit(__doc__)
    main(*map(Path, sys.argv[1:4]), resume=len(sys.argv) > 4)
