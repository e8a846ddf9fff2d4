"""Training and export. Inputs are DOTA's training tiles, of which some stand in for validation."""

import shutil
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import common

from jobs import Job, kept

TILES = 16, 64, 640
SIZE, BATCH = 512, 8
ONE_EPOCH = {"start": "scratch", "epochs": 1, "device": "cpu"}
AS_THE_PEER = {"crop": SIZE, "batch": BATCH, "scale": 1}
FEW_STEPS = {"crop": 128, "batch": 4, "scale": 1}
# Written out, since importing the list would count as the start-up of every job.
RECIPES = (
    *("default", "medium", "large", "retinanet-csl", "fcos-csl", "s2anet", "s2anet-fourier"),
    *("yolov4", "yolov4-anchors", "yolov4-4", "yolov4-spp3", "yolov4-4-spp4", "yolov4-4-spp4-obb"),
)
VARIANTS = "coder=direct", "coder=csl"


def write_tiles(folder, count, val, to="yolo", **cutting):
    """Spread evenly over the data. YOLO's format is the one that the peer reads too."""
    import aslant

    source = common.data_folder() / "dota-tiles/train"
    images = sorted((source / "images").iterdir())
    images = images[:: len(images) // (count + val)][: count + val]
    with tempfile.TemporaryDirectory() as links:
        for number, image in enumerate(images):
            is_val = number * val % len(images) < val
            (split := Path(links, "val" if is_val else "train")).mkdir(exist_ok=True)
            for file in (image, source / "labelTxt" / f"{image.stem}.txt"):
                (split / file.name).symlink_to(file)
        aslant.convert(links, folder, to, **cutting)


@kept
def training_tiles(folder, count):
    write_tiles(folder / "tiles", count, max(BATCH, count // 8))


@kept
def small_tiles(folder, _):
    """Sixteen that hold whole objects, without the manifest that would join them into scenes."""
    write_tiles(cut := folder / "cut", 8, 0, to="dota", tile=FEW_STEPS["crop"], overlap=0)
    labels = [file for file in sorted(cut.rglob("*.txt")) if " 0\n" in file.read_text()][:16]
    for number, label in enumerate(labels):
        split = folder / "tiles" / ("train" if number % 4 else "val")
        split.mkdir(parents=True, exist_ok=True)
        for file in cut.rglob(f"{label.stem}.*"):
            shutil.copy(file, split)
    shutil.rmtree(cut)


@kept
def peer_weights(folder, _):
    if find_spec("ultralytics"):
        common.untrained_peer(folder)


def as_options(settings):
    words = [f"--{name} {value}" for name, value in settings.items()]
    return " ".join(["--from scratch --epochs 1 --device cpu", *words])


def training(data, **options):
    from aslant import train

    return partial(train, data, "run", **ONE_EPOCH, **options)


def yolo_training(data, folder=".", **options):
    """The model, and a function that trains it for an epoch."""
    import torch
    from ultralytics import YOLO

    from aslant.cores import usable_cores

    model = YOLO("yolo26n-obb.yaml")
    # It would otherwise leave a core idle.
    model.add_callback("on_train_batch_start", lambda _: torch.set_num_threads(usable_cores()))
    options |= {"epochs": 1, "batch": BATCH, "imgsz": SIZE, "cache": "ram", "close_mosaic": 0}
    options |= {"plots": False, "pretrained": False, "project": Path(folder).absolute()}
    return model, partial(
        model.train, data=next(data.glob("*.yaml")), device="cpu", amp=False, **options
    )


def yolo_to_onnx(model):
    model.export(format="onnx", dynamic=True, opset=18, simplify=False, device="cpu")


def yolo_train_and_export(data):
    model, train = yolo_training(data)
    return lambda: (train(), yolo_to_onnx(model))


def exporting(data, int8=False):
    from aslant import export_model

    options = {"int8": True, "data": data, "force": True} if int8 else {}
    return partial(export_model, "aerial", "model.onnx", **options)


def yolo_export(weights):
    from ultralytics import YOLO

    copy = shutil.copy(weights, ".")  # it writes beside its input
    return lambda: yolo_to_onnx(YOLO(copy))


def clustering(data):
    from aslant import anchors

    return partial(anchors, data)


def listing(_):
    import aslant

    return lambda: [recipe.settings for recipe in aslant.RECIPES.values()]


def comparing(data):
    from aslant import compare

    return partial(compare, data, "runs", VARIANTS, settings=FEW_STEPS, **ONE_EPOCH)


JOBS = [
    Job(
        "train",
        f"train {{}} -o run {as_options(AS_THE_PEER)}",
        partial(training, settings=AS_THE_PEER),
        training_tiles,
        TILES,
        "tiles",
        {"Ultralytics": yolo_train_and_export},
    ),
    Job(
        "export",
        "export aerial -o model.onnx",
        exporting,
        peer_weights,
        peers={"Ultralytics": yolo_export},
    ),
    Job(
        "export --int8",
        "export aerial -o model.onnx --int8 --data {} --force",
        partial(exporting, int8=True),
        training_tiles,
        TILES,
        "tiles",
    ),
    Job("anchors", "anchors {}", clustering, training_tiles, TILES, "tiles"),
    Job("recipes", "recipes", listing),
    Job(
        "compare",
        f"compare {{}} -o runs {' '.join(VARIANTS)} --epochs 1 --device cpu --baseline-seeds 1 "
        + " ".join(f"--set {name}={value}" for name, value in FEW_STEPS.items()),
        comparing,
        small_tiles,
    ),
    *(
        Job(
            f"train {name}",
            f"train {{}} -o run --recipe {name} {as_options(FEW_STEPS)}",
            partial(training, recipe=name, settings=FEW_STEPS),
            small_tiles,
        )
        for name in RECIPES
    ),
]
