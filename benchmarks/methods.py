"""The published methods against their baselines, at a size that two cores can train.

python benchmarks/methods.py RUNS [STUDY...] [--untimed]

Finished runs in the folder RUNS are kept, so the studies can be trained in parts and timed later.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import data_folder

import aslant

SMALL = {"scale": 0.75, "crop": 160, "batch": 8}
PLAIN = SMALL | {"width": 0.5, "rate": 8e-3, "nms": 0.33}
# SGD at the published rate needs hundreds of epochs, so these share the default optimiser.
MUON = {"optimiser": "muon", "momentum": 0.95, "decay": 0.05, "fall": "linear", "rate": 6e-3}
YOLO = SMALL | MUON | {"width": 0.125, "depth": 0.2, "activation": "relu"}
CSL = "coder=csl"
CODERS = ["coder=direct", CSL, "coder=fourier"]
WINDOWS = [CSL, *(f"{CSL} window={name}" for name in ("triangle", "rectangle", "pulse"))]
YOLOS = ["yolov4", "yolov4-anchors", "yolov4-4", "yolov4-spp3", "yolov4-4-spp4"]


def dota(*classes):
    """The tiles that hold any of the classes, with the labels of those alone."""
    labels = aslant.read_labels(data_folder() / "dota-tiles")
    labels = labels[np.isin(labels.names, classes)]
    return labels.of_images(np.isin(range(len(labels.images)), labels.image_ids[~labels.difficult]))


def on_ssdd(folder, variants, settings, epochs=2, **options):
    def study(runs, timed):
        given = {"settings": settings, "epochs": epochs, "timed": timed, **options}
        ssdd = data_folder() / "ssdd"
        return aslant.compare(ssdd, runs / folder, variants, seeds=(3, 1), split="test", **given)

    return study


def upright_or_oriented(runs, timed):
    """From the bundled model, since from scratch two cores would not get far on DOTA."""
    labels = dota("ship", "small-vehicle", "large-vehicle")
    variants = ["coder=upright nms=0.5", "coder=fourier"]
    settings = {"crop": 160, "batch": 8, "rate": 1e-3}
    options = {"settings": settings, "start": "aerial", "epochs": 0.1, "timed": timed}
    return aslant.compare(labels, runs / "dense", variants, seeds=(3, 1), **options)


def noses(runs, timed):
    """The middle of a plane's front edge, as a keypoint."""
    planes = dota("plane")
    planes = replace(planes, keypoints=planes.corners[:, :2].mean(1, keepdims=True))
    settings = {"crop": 192, "batch": 6, "rate": 2e-3}
    variants = ["keypoint_weight=2", "keypoint_weight=0"]
    options = {"settings": settings, "start": "aerial", "epochs": 0.6, "timed": False}
    table = aslant.compare(planes, runs / "noses", variants, **options)
    errors = (f"{v.name}: {v.spread('keypoint_error')[0]:.3f}" for v in table.variants)
    return f"{table}\nerror of the nose, as a share of the length: {'; '.join(errors)}"


STUDIES = {
    "coders": on_ssdd("plain", CODERS, PLAIN),
    "yolov4": on_ssdd("yolo", YOLOS, YOLO, epochs=1.6),
    "few": on_ssdd("few", CODERS, PLAIN, epochs=8.3, train_images=200, timed=False),
    "windows": on_ssdd("plain", [*WINDOWS, f"{CSL} area_weights=true"], PLAIN, timed=False),
    "dense": upright_or_oriented,
    "noses": noses,
}

if __name__ == "__main__":
    runs, *names = (word for word in sys.argv[1:] if word != "--untimed")
    for name in names or STUDIES:
        print(f"{name}\n{STUDIES[name](Path(runs), '--untimed' not in sys.argv)}\n", flush=True)
