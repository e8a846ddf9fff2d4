"""RetinaNet, with anchors, and FCOS, which has one point a cell and a centre-ness instead."""

from torch import Tensor

from aslant.design import Design
from aslant.models.heads import FeaturePyramid, Outputs, tower
from aslant.models.network import Network, Predictions, Shape, anchors_by_level

_SCALES = [4 * 2 ** (third / 3) for third in range(3)]  # in strides
_ASPECTS = 1.0, 2.0, 4.0  # w is the long side, so none is below 1


class RetinaNet(Network):
    def __init__(self, design: Design, classes: int, bands: int) -> None:
        super().__init__(design, bands, _shapes(design))
        width = design.channels(256)
        self.pyramid = FeaturePyramid(self.backbone.widths[1 - design.stride4 :], width)
        self.tower = tower(width, width)
        self.outputs = Outputs(self, classes, width, quality=design.family == "fcos")
        self.calm_outputs()

    def forward(self, images: Tensor) -> list[Predictions]:
        levels = [self.tower(level) for level in self.pyramid(self.backbone(images))]
        return [self.gather([self.outputs(level, level) for level in levels])]


def _shapes(design: Design) -> list[list[Shape]]:
    if design.family == "fcos":
        return [[(4 * s, 4 * s, s, s)] for s in design.strides]
    usual = [
        [(s * scale * a**0.5, s * scale / a**0.5) for scale in _SCALES for a in _ASPECTS]
        for s in design.strides
    ]
    levels = anchors_by_level(design) if design.anchors else usual
    return [[(w, h, w, h) for w, h in level] for level in levels]
