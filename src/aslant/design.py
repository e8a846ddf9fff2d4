"""The parts that a network is built from: enough to rebuild it for stored weights."""

from dataclasses import dataclass
from typing import Annotated, Literal

from aslant.errors import OptionError
from aslant.typed import Checked, Weight, Within

Side = Annotated[float, Within(0.5, 10_000)]
OWN_BACKBONES = ("plain", "darknet")
_STRIDES = {
    "plain": (8, 16, 32),
    "yolov4": (8, 16, 32),
    **dict.fromkeys(("retinanet", "fcos", "s2anet"), (8, 16, 32, 64, 128)),
}


@dataclass(frozen=True)
class Design(Checked):
    family: Literal["plain", "retinanet", "fcos", "s2anet", "yolov4"] = "plain"
    backbone: str = "plain"  # plain, darknet, or a model of timm
    width: Annotated[float, Within(0.05, 4)] = 1.0  # of all but a timm backbone
    depth: Annotated[float, Within(0.05, 4)] = 1.0
    activation: Literal["relu", "mish"] = "relu"  # mish brings YOLOv4's leaky ReLU to the neck
    stride4: bool = False
    spp: Annotated[int, Within(1, 4)] = 1
    anchors: tuple[tuple[Side, Side], ...] = ()  # pixels; an equal share a level, finest first
    anchor_angles: tuple[Annotated[float, Within(-90, 90)], ...] = (0.0,)

    coder: Literal["fourier", "csl", "direct", "upright"] = "fourier"
    angle_branch: Literal["shared", "own", "depthwise"] = "shared"
    harmonics: tuple[Annotated[int, Within(1, 16)], ...] = (2, 4)
    tanh: bool = False
    distance: Literal["l1", "squared"] = "l1"
    unit_length: Weight = 0.0
    bins: Annotated[int, Within(4, 720)] = 180
    window: Literal["gaussian", "triangle", "rectangle", "pulse"] = "gaussian"
    radius: Annotated[float, Within(1, 90)] = 6.0  # in bins, like sigma
    sigma: Annotated[float, Within(0.5, 90)] = 3.0

    heading: bool = True
    keypoints: Annotated[int, Within(0, 256)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        rising = list(self.harmonics) == sorted(set(self.harmonics))
        if not rising or self.harmonics[:1] not in ((1,), (2,)):
            raise OptionError("harmonics must rise from 1 or 2, or some angles could not be told")
        if not self.anchor_angles or len(self.anchors) * len(self.anchor_angles) > 1024:
            raise OptionError("anchor_angles needs an angle, and there may be 1,024 anchors in all")
        if len(self.anchors) % len(self.strides):
            raise OptionError(f"anchors must divide evenly among {len(self.strides)} levels")
        if self.anchors and self.family not in ("retinanet", "yolov4"):
            raise OptionError(f"the family {self.family} takes no anchors")
        if self.anchor_angles != (0,) and self.family not in ("retinanet", "yolov4"):
            raise OptionError(f"the family {self.family} has no anchors to turn")
        if self.stride4 and self.family == "plain":
            raise OptionError("the family plain has no stride-4 level; enlarge with --scale")
        if self.spp > (len(self.strides) if self.family == "yolov4" else 1):
            raise OptionError(
                "spp counts YOLOv4's pooling blocks, of which a level has one at most"
            )

    @property
    def strides(self) -> tuple[int, ...]:
        return (4,) * self.stride4 + _STRIDES[self.family]

    @property
    def upright(self) -> bool:
        return self.coder == "upright"

    @property
    def from_timm(self) -> bool:
        return self.backbone not in OWN_BACKBONES

    def channels(self, at_full_width: int) -> int:
        return max(8, round(at_full_width * self.width / 8) * 8)

    def blocks(self, at_full_depth: int) -> int:
        return max(1, round(at_full_depth * self.depth))
