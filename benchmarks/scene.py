"""An 8192 px GeoTIFF, file to file with the model loaded: python benchmarks/scene.py"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from common import bare_loop, best_times, data_folder, report, untrained_peer, write_scene

import aslant

SIDE, WINDOW, OVERLAP = 8192, 1024, 128


def with_sahi(peer, path):
    from sahi.predict import get_sliced_prediction

    get_sliced_prediction(
        str(path),
        peer,
        slice_height=WINDOW,
        slice_width=WINDOW,
        overlap_height_ratio=OVERLAP / WINDOW,
        overlap_width_ratio=OVERLAP / WINDOW,
        perform_standard_pred=False,
        verbose=0,
    )


def main(folder):
    import torch
    from sahi import AutoDetectionModel
    from ultralytics import YOLO

    scene, model = write_scene(folder / "scene.tif", SIDE, tiled=True), aslant.load("aerial", "cpu")
    weights = untrained_peer(folder)
    compiled = YOLO(YOLO(weights).export(format="openvino", imgsz=WINDOW), task="obb")
    sliced = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=str(weights), device="cpu", image_size=WINDOW
    )
    tile = np.zeros((WINDOW, WINDOW, 3), np.uint8)
    compiled(tile, imgsz=WINDOW, verbose=False)
    sliced.perform_inference(tile)
    torch.set_num_threads(aslant.cores.usable_cores())  # Ultralytics leaves one core idle

    print(f"{len(model.detect(scene)):,} objects")
    jobs = {
        "aslant": lambda: model.detect(scene).save(folder / "found.gpkg"),
        "aslant to GeoJSON": lambda: model.detect(scene).save(folder / "found.geojson"),
        "YOLO26n-obb, OpenVINO, bare loop": partial(bare_loop, compiled, scene),
        "YOLO26n-obb, torch, SAHI": partial(with_sahi, sliced, scene),
    }
    report(f"{SIDE} px scene to GeoPackage", best_times(jobs, patience=20))

    with rasterio.open(data_folder() / "geotiff/marina.tif") as file:
        marina = np.dstack(file.read())[:WINDOW, :WINDOW].copy()
    jobs = {
        "aslant": partial(model.detect, marina),
        "YOLO26n-obb, OpenVINO": partial(compiled, marina, imgsz=WINDOW, verbose=False),
    }
    report(f"one {WINDOW} px array", best_times(jobs, 50))

    tiles = data_folder() / "dota-tiles/val/images"
    small = YOLO(YOLO(weights).export(format="openvino", imgsz=512), task="obb")
    jobs = {
        "aslant": lambda: model.detect(tiles).save(folder / "found.csv"),
        "YOLO26n-obb, OpenVINO": lambda: sum(
            1 for _ in small(tiles, imgsz=512, stream=True, verbose=False)
        ),
    }
    report("a folder of 945 tiles", best_times(jobs, 2, 30))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
