"""What INT8, quantisation-aware training, pruning and the depthwise branch buy.

python benchmarks/deployment.py RUNS [default] [csl]
"""

import sys
from pathlib import Path

from common import data_folder

import aslant

SSDD = data_folder() / "ssdd"
NARROW = {"backbone": "plain", "width": 0.5, "depth": 0.5, "scale": 0.75, "crop": 160, "batch": 8}
TUNED = {"epochs": 1}
CHANGES = {
    "INT8": {"int8": True},
    "quantisation-aware": {"qat": True, **TUNED},
    "depthwise": {"depthwise": True, **TUNED},
    "pruned by 30%": {"prune": 0.3, **TUNED},
    "depthwise, pruned and INT8": {"depthwise": True, "prune": 0.3, "int8": True, **TUNED},
}


def row(name, measured, path=None):
    scores = measured.scores
    size = f"{path.stat().st_size / 1e6:5.1f} MB" if path else ""
    figures = f"{100 * scores.ap50:5.1f} {100 * scores.ap75:5.1f} {100 * scores.ap:5.1f}"
    print(f"{name:28}{figures} {measured.milliseconds:7.1f} ms {size}", flush=True)


def default(runs):
    runs.mkdir(parents=True, exist_ok=True)
    data = data_folder() / "dota-tiles"
    done = aslant.export_model("aerial", runs / "aerial.onnx", int8=True, data=data, force=True)
    row("aerial, float32", done.before)
    row("aerial, INT8", done.after, done.path)


def csl(runs):
    # The published weights let the angle crowd out the boxes in so short a run from scratch.
    settings = NARROW | {"rate": 3e-3, "angle_rate": 1, "angle_weight": 0.1, "area_weights": False}
    settings |= {"box_loss": "iou", "mosaic": 0.9, "small_first": 0, "zoom": (0.8, 1.25)}
    settings |= {"rotation": "auto", "mirror": "auto"}
    options = {"recipe": "fcos-csl", "start": "scratch", "epochs": 2, "export": False}
    resume = (runs / "csl").exists()
    run = aslant.train(SSDD, runs / "csl", settings=settings, resume=resume, **options)
    for number, (name, change) in enumerate(CHANGES.items()):
        done = aslant.export_model(run, runs / f"{number}.onnx", data=SSDD, force=True, **change)
        if not number:
            row("fcos-csl, float32", done.before)
        row(name, done.after, done.path)


if __name__ == "__main__":
    for study in sys.argv[2:] or ("default", "csl"):
        {"default": default, "csl": csl}[study](Path(sys.argv[1]))
