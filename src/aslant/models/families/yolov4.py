"""YOLOv4 with three or four scales, and SPP after the backbone and after any upsampling."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from aslant.design import Design
from aslant.errors import ModelError
from aslant.models.heads import Outputs
from aslant.models.layers import PyramidPool, Unit
from aslant.models.network import Network, Predictions, anchors_by_level

_REACH = 1.2  # a centre's range in cells; above 1, so that a cell's edge takes no infinite logit


def _five_convolutions(inputs: int, width: int, pools: bool, activation: str) -> nn.Sequential:
    """Alternately 1x1 and 3x3. With `pools`, SPP and one more 1x1 follow the third."""
    wide = 2 * width
    return nn.Sequential(
        Unit(inputs, width, 1, activation=activation),
        Unit(width, wide, activation=activation),
        PyramidPool(wide, width, width, activation)
        if pools
        else Unit(wide, width, 1, activation=activation),
        Unit(width, wide, activation=activation),
        Unit(wide, width, 1, activation=activation),
    )


class YoloV4(Network):
    """Lists run from the finest level, whose output is the FPN's; the others are the PAN's."""

    def __init__(self, design: Design, classes: int, bands: int) -> None:
        if not design.anchors:
            raise ModelError("a YOLOv4 network needs anchors")
        levels = zip(design.strides, anchors_by_level(design), strict=True)
        super().__init__(design, bands, [[(w, h, s, s) for w, h in sizes] for s, sizes in levels])
        act = "leaky" if design.activation == "mish" else design.activation
        widths = [design.channels(16 * stride) for stride in design.strides]
        *inputs, deepest = self.backbone.widths[-len(widths) :]
        pools = [len(widths) - number <= design.spp for number in range(len(widths))]
        steps = list(pairwise(widths))

        self.top = _five_convolutions(deepest, widths[-1], True, act)
        self.up = nn.ModuleList(Unit(coarse, fine, 1, activation=act) for fine, coarse in steps)
        self.laterals = nn.ModuleList(
            Unit(given, width, 1, activation=act)
            for given, width in zip(inputs, widths, strict=False)
        )
        self.fpn = nn.ModuleList(
            _five_convolutions(2 * width, width, pool, act)
            for width, pool in zip(widths[:-1], pools, strict=False)
        )
        self.down = nn.ModuleList(Unit(*step, stride=2, activation=act) for step in steps)
        self.pan = nn.ModuleList(_five_convolutions(2 * w, w, False, act) for w in widths[1:])
        self.widen = nn.ModuleList(Unit(w, 2 * w, activation=act) for w in widths)
        self.outputs = nn.ModuleList(Outputs(self, classes, 2 * w, 1, quality=True) for w in widths)
        self.calm_outputs(rare="quality")

    def forward(self, images: Tensor) -> list[Predictions]:
        *features, deepest = self.backbone(images)[-len(self.outputs) :]
        levels = [self.top(deepest)]
        for n in reversed(range(len(features))):
            coarser = interpolate(self.up[n](levels[0]), scale_factor=2.0)
            levels.insert(0, self.fpn[n](torch.cat([self.laterals[n](features[n]), coarser], 1)))
        for n in range(len(features)):
            levels[n + 1] = self.pan[n](torch.cat([self.down[n](levels[n]), levels[n + 1]], 1))
        wide = [widen(level) for widen, level in zip(self.widen, levels, strict=True)]
        found = self.gather([out(x, x) for out, x in zip(self.outputs, wide, strict=True)])
        offsets = (found.terms[..., :2].sigmoid() - 0.5) * _REACH
        return [found._replace(terms=torch.cat([offsets, found.terms[..., 2:]], 2))]
