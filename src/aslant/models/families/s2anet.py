"""S2A-Net: a first stage refines one anchor a cell, and a second reads features aligned to it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, grid_sample

from aslant.design import Design
from aslant.models.coding import turned
from aslant.models.heads import FeaturePyramid, Outputs, tower
from aslant.models.layers import convolution
from aslant.models.network import Network, Predictions, per_prior

ORIENTATIONS = 8
_RING = [0, 1, 2, 5, 8, 7, 6, 3]  # the outer taps of a 3x3 kernel, clockwise


class AlignConv(nn.Module):
    """A 3x3 convolution whose taps are spread over each cell's own rotated box."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = convolution(9 * width, width, 1)
        nn.init.kaiming_normal_(self.mix.weight, nonlinearity="relu")

    def forward(self, features: Tensor, boxes: Tensor, stride: int) -> Tensor:
        """`boxes` are (N, H * W, 5), in pixels."""
        count, channels, height, width = features.shape
        taps = torch.arange(9, device=features.device)
        thirds = (torch.stack([taps % 3, taps // 3], 1)[:, None] - 1) / 3
        boxes = boxes[:, None]
        x, y = (boxes[..., :2] + turned(thirds * boxes[..., 2:4], boxes[..., 4])).unbind(-1)
        grid = torch.stack([x / width, y / height], -1) * (2 / stride) - 1
        samples = grid_sample(features.float(), grid, align_corners=False)
        return self.mix(samples.reshape(count, 9 * channels, height, width)).relu()


class RotatingFilters(nn.Module):
    """Active rotating filters: each is applied in eight orientations, 45 degrees apart."""

    taps: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(width // ORIENTATIONS, width, 3, 3))
        self.bias = nn.Parameter(torch.zeros(width // ORIENTATIONS))
        nn.init.kaiming_normal_(self.weight, nonlinearity="linear")
        taps = torch.full((ORIENTATIONS, 9), 4)
        for turn in range(ORIENTATIONS):
            taps[turn, _RING] = torch.tensor(_RING).roll(turn)
        self.register_buffer("taps", taps.flatten(), persistent=False)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Every orientation's response, and each filter's strongest, which turning leaves alone."""
        copies = self.weight.flatten(2).index_select(2, self.taps).unflatten(2, (-1, 3, 3))
        bias = self.bias[:, None].expand(-1, ORIENTATIONS).flatten()
        responses = conv2d(features, copies.transpose(1, 2).flatten(0, 1), bias, padding=1)
        count, _, height, width = responses.shape  # `unflatten` would export a fixed size
        return responses, responses.reshape(count, -1, ORIENTATIONS, height, width).amax(2)


class S2ANet(Network):
    def __init__(self, design: Design, classes: int, bands: int) -> None:
        super().__init__(design, bands, [[(4 * s, 4 * s, 4 * s, 4 * s)] for s in design.strides])
        width = design.channels(256)
        self.pyramid = FeaturePyramid(self.backbone.widths[1 - design.stride4 :], width)
        self.first_classes, self.first_boxes = tower(width, width), tower(width, width)
        self.first = Outputs(self, classes, width, kernel=1)
        self.align, self.orient = AlignConv(width), RotatingFilters(width)
        self.second_classes = tower(width // ORIENTATIONS, width)
        self.second_boxes = tower(width, width)
        self.second = Outputs(self, classes, width)
        self.calm_outputs()

    def forward(self, images: Tensor) -> list[Predictions]:
        first, second, refined = [], [], []
        for number, level in enumerate(self.pyramid(self.backbone(images))):
            first.append(self.first(self.first_classes(level), self.first_boxes(level)))
            terms = torch.cat([per_prior(out, 1) for out in first[-1][1:] if out is not None], 2)
            boxes = self.coder.boxes(terms.detach().float(), self.priors_of(number, level))
            refined.append(torch.cat([boxes, boxes[..., 2:4]], 2))
            oriented, pooled = self.orient(self.align(level, boxes, self.design.strides[number]))
            second.append(self.second(self.second_classes(pooled), self.second_boxes(oriented)))
        return [self.gather(first), self.gather(second, refined)]
