"""Training throughput beside Ultralytics, on the same tiles at the same size and batch."""

import tempfile
import time
from pathlib import Path

import common  # noqa: F401 (keeps the peer offline)
import numpy as np
import torch
from jobs.training import AS_THE_PEER, BATCH, write_tiles, yolo_training

import aslant
from aslant.cores import usable_cores

TILES, SETTLING = 160, 5


def pace(moments):
    """Images a second, from the median step after the first few."""
    return BATCH / np.median(np.diff(moments)[SETTLING:])


def peer(data, folder):
    (model, train), moments = yolo_training(data, folder, val=False), []
    model.add_callback("on_train_batch_end", lambda _: moments.append(time.perf_counter()))
    train()
    return pace(moments)


def ours(data, folder):
    torch.set_num_threads(usable_cores())  # the peer leaves it at one
    speeds = []
    options = {"start": "scratch", "epochs": 3, "export": False, "report": False, "device": "cpu"}
    aslant.train(data, folder, settings=AS_THE_PEER, watch=speeds.append, **options)
    return np.median([status.images_per_second for status in speeds if status.step > 2 * SETTLING])


def main():
    with tempfile.TemporaryDirectory() as scratch:
        write_tiles(data := Path(scratch, "tiles"), TILES, BATCH)
        theirs, mine = peer(data, scratch), ours(data, Path(scratch, "run"))
    print(f"images a second: Aslant {mine:.1f}, Ultralytics {theirs:.1f} ({mine / theirs:.1f}x)")


if __name__ == "__main__":
    main()
