"""The recipes that have names."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from aslant.errors import OptionError
from aslant.training.recipe import Recipe, read_toml

STOCK_ANCHORS = (
    *((12, 16), (19, 36), (40, 28)),
    *((36, 75), (76, 55), (72, 146)),
    *((142, 110), (192, 243), (459, 401)),
)
RECIPES: dict[str, Recipe] = {}


def _add(name: str, summary: str, base: str = "", **settings: Any) -> None:
    recipe = replace(RECIPES[base], name=name, summary=summary) if base else Recipe(name, summary)
    RECIPES[name] = recipe.changed(**settings)


_add("default", "Aslant's own network: the fastest to train and to run")
_add(
    "medium",
    "The default head, wider, on an ImageNet ResNet-18",
    backbone="resnet18.a1_in1k",
    width=1.5,
    rate=2e-3,
)
_add(
    "large",
    "The default head, wider still, on an ImageNet ResNet-50",
    backbone="resnet50.a1_in1k",
    width=2,
    rate=1e-3,
)

_ON_RESNET_FPN: dict[str, Any] = {
    "backbone": "resnet50.a1_in1k",
    "angle_branch": "own",
    "heading": False,
    "assigner": "iou",
    "class_loss": "focal",
    "box_loss": "smooth-l1",
    "box_weight": 1,
    "rate": 1e-3,
    "mosaic": 0,
    "epochs": 36,
}
_add(
    "retinanet-csl",
    "RetinaNet with the angle as a Circular Smooth Label",
    **_ON_RESNET_FPN,
    family="retinanet",
    coder="csl",
    angle_weight=2,
    angle_warmup=0.1,
    angle_rate=0.1,
    area_weights=True,
    class_weights=True,
    rotation="any",
    mirror="yes",
    zoom=(0.5, 1.5),
    small_first=0.5,
)
_add("fcos-csl", "FCOS with the same labels", "retinanet-csl", family="fcos", assigner="centre")
_add(
    "s2anet",
    "S2A-Net with a directly regressed angle",
    **_ON_RESNET_FPN,
    family="s2anet",
    coder="direct",
    angle_weight=1,
)
_add(
    "s2anet-fourier",
    "S2A-Net with the angle as a point on a circle",
    "s2anet",
    coder="fourier",
    harmonics=(2,),
    tanh=True,
    distance="squared",
    unit_length=0.01,
)
_add(
    "yolov4",
    "YOLOv4, upright: three scales, one SPP, stock anchors",
    family="yolov4",
    backbone="darknet",
    activation="mish",
    anchors=STOCK_ANCHORS,
    coder="upright",
    heading=False,
    assigner="shape",
    box_loss="ciou",
    optimiser="sgd",
    rate=5e-4,
    momentum=0.9,
    decay=1e-4,
    fall="steps",
    epochs=300,
    crop=608,
    mosaic=1,
    nms=0.5,
)
_add("yolov4-anchors", "YOLOv4 with anchors clustered from the data", "yolov4", anchors=())
_add("yolov4-4", "The same with a fourth scale, at stride 4", "yolov4-anchors", stride4=True)
_add("yolov4-spp3", "Three scales and three SPP blocks", "yolov4-anchors", spp=3)
_add("yolov4-4-spp4", "Four scales and four SPP blocks", "yolov4-4", spp=4)
_add(
    "yolov4-4-spp4-obb",
    "The same with oriented boxes, by Fourier coding",
    "yolov4-4-spp4",
    coder="fourier",
    nms=0,
)


def find_recipe(name: str | Path) -> Recipe:
    """By its name, or from a TOML file of settings in which `recipe` names the one to change."""
    if str(name) in RECIPES:
        return RECIPES[str(name)]
    if Path(name).suffix.lower() != ".toml":
        raise OptionError(f"unknown recipe {str(name)!r}; choose from {', '.join(RECIPES)}")
    settings = dict(read_toml(Path(name)))
    try:
        base = find_recipe(Path(str(settings.pop("recipe", "default"))).stem)
        return base.changed(**settings)
    except OptionError as error:
        raise OptionError(f"{name}: {error}") from error
