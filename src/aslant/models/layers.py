"""The building blocks that networks share."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": partial(nn.ReLU, inplace=True),
    "leaky": partial(nn.LeakyReLU, 0.1, inplace=True),
    "mish": nn.Mish,
    "none": nn.Identity,
}


def convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, bias: bool = True
) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=bias)


def depthwise(channels: int) -> nn.Conv2d:
    """The 3x3 half of a separable convolution."""
    return nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)


class Unit(nn.Module):
    """Convolution, batch norm and an activation."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, activation: str = "relu"
    ) -> None:
        super().__init__()
        self.conv = convolution(inputs, outputs, kernel, stride, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.activation = _ACTIVATIONS[activation]()

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(features)))


class Block(nn.Module):
    """A residual pair of units that narrows to half the width in between."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = Unit(width, width // 2)
        self.expand = Unit(width // 2, width, activation="none")

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.expand(self.reduce(features)))


class PyramidPool(nn.Module):
    """SPP: widens the field of view with max pools of 1, 5, 9 and 13 cells, concatenated."""

    def __init__(self, inputs: int, pooled: int, outputs: int, activation: str = "relu") -> None:
        super().__init__()
        self.reduce = Unit(inputs, pooled, 1, activation=activation)
        self.pool = nn.MaxPool2d(5, 1, 2)  # twice is a pool of 9, and three times one of 13
        self.merge = Unit(4 * pooled, outputs, 1, activation=activation)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [self.reduce(features)]
        for _ in range(3):
            pooled.append(self.pool(pooled[-1]))
        return self.merge(torch.cat(pooled, 1))


def stage(inputs: int, outputs: int, blocks: int) -> nn.Sequential:
    """Halves the resolution, then applies residual blocks."""
    parts: OrderedDict[str, nn.Module] = OrderedDict(down=Unit(inputs, outputs, stride=2))
    parts.update((f"block{number}", Block(outputs)) for number in range(blocks))
    return nn.Sequential(parts)


class Branch(nn.Module):
    """One output of the head on one level: a 3x3 unit and a 1x1 convolution."""

    def __init__(self, inputs: int, hidden: int, outputs: int, separable: bool = False) -> None:
        super().__init__()
        self.spread = depthwise(inputs) if separable else nn.Identity()
        self.hidden = Unit(inputs, hidden, 1 if separable else 3)
        self.out = nn.Conv2d(hidden, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.out(self.hidden(self.spread(features)))

    def at_cells(self, features: Tensor, image: Tensor, row: Tensor, column: Tensor) -> Tensor:
        """What `forward` gives in evaluation mode, for the K listed cells only: (K, outputs)."""
        _, channels, height, width = features.shape
        taps = torch.arange(9, device=features.device)
        rows, columns = row[:, None] + (taps // 3 - 1), column[:, None] + (taps % 3 - 1)
        near_rows, near_columns = rows.clamp(0, height - 1), columns.clamp(0, width - 1)
        inside = (rows == near_rows) & (columns == near_columns)
        patches = cell_rows(features, image[:, None], near_rows, near_columns) * inside[..., None]

        norm = self.hidden.norm
        assert norm.running_var is not None and norm.running_mean is not None
        gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        weight = self.hidden.conv.weight.permute(0, 2, 3, 1).flatten(1) * gain[:, None]
        bias = norm.bias - norm.running_mean * gain
        hidden = linear(patches.reshape(-1, 9 * channels), weight, bias).relu()
        return linear(hidden, self.out.weight.flatten(1), self.out.bias)


def cell_rows(features: Tensor, image: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """The channels of (N, C, H, W) features at the given cells, along a new last axis."""
    _, channels, height, width = features.shape
    flat = features.permute(0, 2, 3, 1).reshape(-1, channels)
    return embedding((image * height + row) * width + column, flat)  # exports as one Gather
