"""Makes the bundled model: python tools/build_aerial.py WEIGHTS.safetensors TRAIN_IMAGES"""

import sys
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from aslant.card import Card
from aslant.export.graph import to_onnx
from aslant.export.quantisation import quantise
from aslant.files import atomic
from aslant.models.detector import load_detector, save_detector

BUNDLE = Path(__file__).parents[1] / "src" / "aslant" / "bundled" / "aerial"
CALIBRATION_TILES = 300
CLASSES = (
    "plane",
    "ship",
    "storage-tank",
    "baseball-diamond",
    "tennis-court",
    "basketball-court",
    "ground-track-field",
    "harbor",
    "bridge",
    "large-vehicle",
    "small-vehicle",
    "helicopter",
    "roundabout",
    "soccer-ball-field",
    "swimming-pool",
)


def main(weights: Path, images: Path) -> None:
    paths = sorted(images.iterdir())
    picks = np.linspace(0, len(paths) - 1, CALIBRATION_TILES).astype(int)
    tiles = [np.array(Image.open(paths[pick]).convert("RGB")) for pick in picks]
    means = [tile.mean() for tile in tiles]
    card = Card(
        name="aerial",
        classes=CLASSES,
        thresholds=(0.25,) * len(CLASSES),
        directed=("plane", "ship", "large-vehicle", "small-vehicle", "helicopter"),
        brightness=(round(min(means)), round(max(means))),
        resolution=(0.09, 0.24, 0.32),  # cars and small boats fade fast beyond 0.32 m
        data=("DOTA v1.0, training split (Xia, Bai, Ding et al., CVPR 2018)",),
        terms="Academic, non-commercial use only, as for DOTA.",
    )
    detector = load_detector(weights, card)
    quantised = quantise(to_onnx(detector), tiles)
    save_detector(detector, BUNDLE / "model.safetensors")
    with atomic(BUNDLE / "model.onnx") as draft:
        onnx.save(quantised, draft)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    main(*map(Path, sys.argv[1:]))
