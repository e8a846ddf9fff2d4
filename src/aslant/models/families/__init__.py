"""The families of networks, one module each."""

from collections.abc import Callable

from aslant.design import Design
from aslant.models.families.plain import PlainNetwork
from aslant.models.families.retinanet import RetinaNet
from aslant.models.families.s2anet import S2ANet
from aslant.models.families.yolov4 import YoloV4
from aslant.models.network import Network

# Each takes the design, the number of classes and the number of bands.
FAMILIES: dict[str, Callable[[Design, int, int], Network]] = {
    "plain": PlainNetwork,
    "retinanet": RetinaNet,
    "fcos": RetinaNet,
    "s2anet": S2ANet,
    "yolov4": YoloV4,
}
