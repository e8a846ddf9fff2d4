"""Training throughput beside Ultralytics, on the same tiles at the same size and batch."""

import tempfile
import time
from pathlib import Path

import common
import numpy as np
import torch

import aslant
from aslant.cores import usable_cores

TILES, BATCH, SIZE, SETTLING = 160, 8, 512, 5


def pace(moments):
    """Images a second, from the median step after the first few."""
    return BATCH / np.median(np.diff(moments)[SETTLING:])


def peer(data, folder):
    from ultralytics import YOLO

    model, moments = YOLO("yolo26n-obb.yaml"), []
    # It would otherwise leave a core idle.
    model.add_callback("on_train_batch_start", lambda _: torch.set_num_threads(usable_cores()))
    model.add_callback("on_train_batch_end", lambda _: moments.append(time.perf_counter()))
    options = {"epochs": 1, "batch": BATCH, "imgsz": SIZE, "cache": "ram", "close_mosaic": 0}
    quiet = {"val": False, "plots": False, "pretrained": False, "project": folder}
    model.train(data=next(data.glob("*.yaml")), device="cpu", amp=False, **options, **quiet)
    return pace(moments)


def ours(data, folder):
    torch.set_num_threads(usable_cores())  # the peer leaves it at one
    speeds, settings = [], {"crop": SIZE, "batch": BATCH, "scale": 1}
    options = {"start": "scratch", "epochs": 3, "export": False, "report": False, "device": "cpu"}
    aslant.train(data, folder, settings=settings, watch=speeds.append, **options)
    return np.median([status.images_per_second for status in speeds if status.step > 2 * SETTLING])


def main():
    tiles = common.data_folder() / "dota-tiles/train"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for split, count in (("train", TILES), ("val", BATCH)):
            (folder / "dota" / split).mkdir(parents=True)
            files = sorted((tiles / "images").iterdir())[split == "val" :: 20][:count]
            for image in files:
                for file in (image, tiles / "labelTxt" / f"{image.stem}.txt"):
                    (folder / "dota" / split / file.name).symlink_to(file)
        aslant.convert(folder / "dota", folder / "yolo", "yolo")
        theirs, mine = peer(folder / "yolo", folder), ours(folder / "dota", folder / "run")
    print(f"images a second: Aslant {mine:.1f}, Ultralytics {theirs:.1f} ({mine / theirs:.1f}x)")


if __name__ == "__main__":
    main()
