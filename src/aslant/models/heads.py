"""The feature pyramid and the output layers of the published methods."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from aslant.models.layers import convolution, depthwise
from aslant.models.network import Network


class FeaturePyramid(nn.Module):
    """An FPN on the given features, and two coarser levels on top: P6 and P7."""

    def __init__(self, inputs: Sequence[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(convolution(channels, width, 1) for channels in inputs)
        self.smooth = nn.ModuleList(convolution(width, width) for _ in inputs)
        self.p6, self.p7 = convolution(width, width, stride=2), nn.Conv2d(width, width, 3, 2)

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        used = features[-len(self.laterals) :]
        levels = [lateral(level) for lateral, level in zip(self.laterals, used, strict=True)]
        for finer in reversed(range(len(levels) - 1)):
            levels[finer] = levels[finer] + interpolate(levels[finer + 1], scale_factor=2.0)
        levels = [smooth(level) for smooth, level in zip(self.smooth, levels, strict=True)]
        p6 = self.p6(levels[-1])
        # Left to pad one cell itself, oneDNN gives this layer wrong gradients in bfloat16.
        return [*levels, p6, self.p7(pad(p6.relu(), (1, 1, 1, 1)))]


def tower(inputs: int, width: int) -> nn.Sequential:
    """Two 3x3 convolutions. They serve every level, so they have no batch norm."""
    layers = convolution(inputs, width), convolution(width, width)
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return nn.Sequential(layers[0], nn.ReLU(inplace=True), layers[1], nn.ReLU(inplace=True))


class _Output(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, separable: bool = False) -> None:
        super().__init__()
        self.spread = depthwise(inputs) if separable else nn.Identity()
        self.out = convolution(inputs, outputs, 1 if separable else kernel)

    def forward(self, features: Tensor) -> Tensor:
        return self.out(self.spread(features))


class Outputs(nn.Module):
    """One convolution each for classes, boxes, angles and quality, as far as there are any."""

    def __init__(
        self, network: Network, classes: int, width: int, kernel: int = 3, quality: bool = False
    ) -> None:
        super().__init__()
        anchors, coder = network.anchors, network.coder
        separable = network.design.angle_branch == "depthwise"
        self.classes = _Output(width, anchors * classes, kernel)
        self.boxes = _Output(width, anchors * coder.box_channels, kernel)
        angles = anchors * coder.angle_channels
        self.angles = _Output(width, angles, kernel, separable) if angles else None
        self.quality = _Output(width, anchors, kernel) if quality else None

    def forward(self, for_classes: Tensor, for_boxes: Tensor) -> list[Tensor | None]:
        others = self.boxes, self.angles, self.quality
        return [self.classes(for_classes), *(out(for_boxes) if out else None for out in others)]
