"""A recipe: the typed value that picks the parts of the one trainer."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from aslant.design import Design
from aslant.errors import OptionError, cause_of
from aslant.typed import UNREADABLE, Checked, Share, Weight, Within, settings_text

Degrees = Annotated[float, Within(-90, 90)]
Zoom = Annotated[float, Within(0.1, 10)]
MOST_EPOCHS = 1e9
_GROUPS = ("design", "objective", "schedule", "feed")


@dataclass(frozen=True)
class Objective(Checked):
    assigner: Literal["aligned", "iou", "centre", "shape"] = "aligned"
    class_loss: Literal["bce", "focal"] = "bce"
    box_loss: Literal["iou", "smooth-l1", "ciou", "gwd", "kld"] = "iou"
    box_weight: Weight = 3.0
    angle_weight: Weight = 0.4
    heading_weight: Weight = 0.5
    keypoint_weight: Weight = 2.0
    angle_warmup: Share = 0.0  # of the run, over which the angle's weight rises from zero
    area_weights: bool = False
    class_weights: bool = False


@dataclass(frozen=True)
class Schedule(Checked):
    optimiser: Literal["muon", "adamw", "sgd"] = "muon"
    rate: Annotated[float, Within(1e-8, 1e6)] = 4e-3
    decay: Share = 0.05
    momentum: Annotated[float, Within(0, 0.999)] = 0.95
    fall: Literal["linear", "steps"] = "linear"
    angle_rate: Weight = 1.0  # a factor on the rate of an angle branch of its own
    clip: Annotated[float, Within(1e-3)] = 10.0
    epochs: Annotated[float, Within(0, MOST_EPOCHS)] = 0.0  # 0, here and below: from the data
    same_model: bool = False  # keep the classes, bands and scale of the model to start from
    head_only: bool = False  # and train only its box head
    quantised: bool = False  # round as INT8 will
    backbone_weights: str = ""  # a checkpoint of a timm backbone


@dataclass(frozen=True)
class Feed(Checked):
    scale: Annotated[float, Within(0, 16)] = 0.0
    crop: Annotated[int, Within(0, 4096)] = 0
    batch: Annotated[int, Within(0, 4096)] = 0  # for each process
    rotation: Literal["auto", "any", "quarter", "half", "none"] = "auto"
    mirror: Literal["auto", "yes", "no"] = "auto"
    round: tuple[str, ...] = ("auto",)  # classes whose boxes stay upright when an image turns
    zoom: tuple[Zoom, Zoom] = (0.64, 1.57)
    colour: Share = 0.3  # how far gain and saturation vary
    mosaic: Share = 0.9
    background: Share = 0.15  # the share of pieces cut anywhere, not round an object
    balance: Share = 1.0  # 1 favours rare classes and lone objects; 0 draws all objects alike
    small_first: Share = 0.0  # the share of the run on smaller images
    focus: tuple[tuple[Degrees, Degrees], ...] = ()  # ranges of angles to draw more of
    clustering: Literal["kmeans++", "kmeans"] = "kmeans++"  # for a recipe that lacks anchors
    nms: Share = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.crop % 32 or self.crop == 32:
            raise OptionError(f"the crop must be a multiple of 32 from 64, not {self.crop}")
        if self.batch == 1:
            raise OptionError("the batch must be 2 or more, for the sake of batch norm")
        if 0 < self.scale < 1 / 64:
            raise OptionError(f"the scale must be from 1/64 to 16, not {self.scale}")
        if self.zoom[0] > self.zoom[1]:
            raise OptionError(f"zoom takes the smaller factor first, not {self.zoom}")


@dataclass(frozen=True)
class Recipe(Checked):
    name: str
    summary: str = ""
    design: Design = field(default_factory=Design)
    objective: Objective = field(default_factory=Objective)
    schedule: Schedule = field(default_factory=Schedule)
    feed: Feed = field(default_factory=Feed)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.schedule.angle_rate != 1 and self.design.angle_branch == "shared":
            raise OptionError("angle_rate needs an angle_branch that is own or depthwise")
        if self.schedule.backbone_weights and not self.design.from_timm:
            raise OptionError("backbone_weights needs a backbone of timm, such as resnet50")
        if self.feed.focus and self.design.upright:
            raise OptionError("focus picks angles, and this recipe's boxes are upright")

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting by its name, which no two groups share."""
        return {k: v for group in _GROUPS for k, v in asdict(getattr(self, group)).items()}

    def changed(self, **settings: Any) -> "Recipe":
        known = self.settings
        for name in settings.keys() - known.keys():
            near = "".join(f"; did you mean {n}?" for n in get_close_matches(name, known, 1))
            raise OptionError(f"unknown setting {name!r}{near} `aslant recipes NAME` lists them")
        if isinstance(settings.get("mirror"), bool):
            settings["mirror"] = "yes" if settings["mirror"] else "no"
        groups: dict[str, Any] = {name: getattr(self, name) for name in _GROUPS}
        for name, group in groups.items():
            mine = {f.name: settings[f.name] for f in fields(group) if f.name in settings}
            groups[name] = replace(group, **mine)
        return replace(self, **groups)


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """NAME=VALUE texts. A value is TOML, a list without its brackets, or a bare word."""

    def value_of(text: str) -> Any:
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            return [value_of(part) for part in text.split(",")] if "," in text else text

    settings = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise OptionError(f"a setting is written NAME=VALUE, not {pair!r}")
        settings[name.strip().replace("-", "_")] = value_of(text.strip())
    return settings


def read_toml(path: Path) -> Mapping[str, Any]:
    try:
        return tomllib.loads(settings_text(path))
    except (OSError, *UNREADABLE) as error:
        raise OptionError(f"{path}: cannot be read as TOML: {cause_of(error)}") from error
