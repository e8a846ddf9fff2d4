"""Loading labels, and tiling against Ultralytics' split_dota: python benchmarks/labels.py"""

import os
import shutil
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import best_times, data_folder, report
from PIL import Image

import aslant
from aslant import geometry

BOXES_A_FILE = 100


def time_loading(folder, boxes):
    rng, dota = np.random.default_rng(0), folder / f"dota{boxes}"
    dota.mkdir()
    Image.new("RGB", (1024, 1024)).save(folder / "blank.jpg")
    for number in range(boxes // BOXES_A_FILE):
        drawn = rng.uniform([0, 0, 10, 5, -2], [1024, 1024, 80, 30, 2], (BOXES_A_FILE, 5))
        rows = np.c_[geometry.to_corners(drawn).reshape(-1, 8), rng.integers(0, 15, BOXES_A_FILE)]
        np.savetxt(dota / f"{number}.txt", rows, "%.1f " * 8 + "class-%d 0")
        shutil.copyfile(folder / "blank.jpg", dota / f"{number}.jpg")
    aslant.convert(dota, yolo := folder / f"yolo{boxes}", "yolo")
    os.sync()
    times = best_times(
        {path.name: partial(aslant.read_labels, path) for path in (dota, yolo)}, 3, 30
    )
    print(
        f"{boxes:,} boxes, {BOXES_A_FILE} a file: "
        + ", ".join(f"{name[:4]} {t:.2f} s" for name, t in times.items()),
        flush=True,
    )


def large_scenes(folder, count):
    """PNG scenes of about 3,400 px, each 3 x 3 copies of a real one, in the peer's layout."""
    source, dota = aslant.read_labels(data_folder() / "dota-scenes"), folder / "scenes"
    dota.mkdir()
    for number in range(count):
        image, rows = list(source.rows_by_image())[number % 2]
        if number < 2:
            pixels = np.tile(np.asarray(Image.open(image.path).convert("RGB")), (3, 3, 1))
            Image.fromarray(pixels).save(dota / f"{number}.png")
        else:
            shutil.copyfile(dota / f"{number % 2}.png", dota / f"{number}.png")
        shifts = [(x * image.width, y * image.height) for x in range(3) for y in range(3)]
        corners = np.concatenate([source.corners[rows] + shift for shift in shifts])
        np.savetxt(dota / f"{number}.txt", corners.reshape(-1, 8), "%.1f " * 8 + "object 0")
    aslant.convert(dota, folder / "yolo", "yolo")
    return folder / "yolo"


def time_tiling(folder, count):
    from ultralytics.data.split_dota import split_trainval

    folder.mkdir()
    scenes = large_scenes(folder, count)

    def into_new_folder(cut):
        cut(out := Path(tempfile.mkdtemp(dir=folder)))
        shutil.rmtree(out)

    ours = partial(aslant.convert, scenes, to="yolo", tile=1024, overlap=200)
    jobs = {
        "aslant": partial(into_new_folder, ours),
        "aslant to JPEG": partial(into_new_folder, partial(ours, image_format="jpg")),
        "split_dota, to JPEG": partial(into_new_folder, partial(split_trainval, scenes)),
    }
    report(f"{count} scenes into 1024 px tiles", best_times(jobs, 3, 30))


if __name__ == "__main__":
    warnings.simplefilter("ignore", aslant.AslantWarning)
    for size in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            time_loading(Path(scratch), 500_000 * size)
            time_tiling(Path(scratch) / "tiling", 10 * size)
