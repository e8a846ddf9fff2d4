"""Angle coders: how a head's channels stand for the angle of a box's w side."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from aslant.design import Design


def wrap(angles: Tensor, period: float = math.pi) -> Tensor:
    """Into [-period / 2, period / 2)."""
    return angles - torch.floor(angles / period + 0.5) * period


def pairs(values: Tensor, count: int) -> Tensor:
    """(..., count, 2). The count is given, since a graph cannot infer it where nothing is found."""
    return values.reshape(*values.shape[:-1], count, 2)


class AngleCoder(ABC):
    """Codes are (..., channels) and angles (...), in radians and float32."""

    channels: int

    def __init__(self, design: Design) -> None:
        self.design = design

    @abstractmethod
    def encode(self, angles: Tensor) -> Tensor:
        """What the head should learn for these angles."""

    @abstractmethod
    def loss(self, codes: Tensor, angles: Tensor, aspects: Tensor) -> Tensor:
        """One value a box. `aspects` are the true boxes' long sides over their short ones."""

    @abstractmethod
    def decode(self, codes: Tensor) -> Tensor:
        """The angles that the head's raw outputs stand for."""


class Upright(AngleCoder):
    """No angle at all."""

    channels = 0

    def encode(self, angles: Tensor) -> Tensor:
        return angles.new_zeros(*angles.shape, 0)

    def loss(self, codes: Tensor, angles: Tensor, aspects: Tensor) -> Tensor:
        return torch.zeros_like(angles)

    def decode(self, codes: Tensor) -> Tensor:
        return codes.new_zeros(codes.shape[:-1])


class Direct(AngleCoder):
    """The angle itself, which jumps by half a turn where its range ends."""

    channels = 1

    def encode(self, angles: Tensor) -> Tensor:
        return wrap(angles)[..., None]

    def loss(self, codes: Tensor, angles: Tensor, aspects: Tensor) -> Tensor:
        return smooth_l1_loss(codes, self.encode(angles), reduction="none", beta=1 / 9)[..., 0]

    def decode(self, codes: Tensor) -> Tensor:
        return codes[..., 0]


# Of the distance in bins. The flat ones give each bin the part of it that they cover.
_WINDOWS: dict[str, Callable[[Tensor, Design], Tensor]] = {
    "pulse": lambda away, _: (1 - away).clamp(0, 1),
    "rectangle": lambda away, design: (design.radius + 0.5 - away).clamp(0, 1),
    "triangle": lambda away, design: (design.radius - away).clamp(min=0),
    "gaussian": lambda away, design: (
        torch.exp(-0.5 * (away / design.sigma) ** 2) * _WINDOWS["rectangle"](away, design)
    ),
}


class CircularSmoothLabel(AngleCoder):
    """The angle as a class. Bin k stands for k / bins of half a turn."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.channels, self._bin = design.bins, math.pi / design.bins

    def _bins_from(self, position: Tensor) -> Tensor:
        """How far each bin lies from `position`, the short way round."""
        bins = torch.arange(self.channels, device=position.device, dtype=position.dtype)
        return wrap(bins - position[..., None], self.channels)

    def encode(self, angles: Tensor) -> Tensor:
        away = self._bins_from(angles / self._bin).abs()  # not floored, which would bias it
        window = _WINDOWS[self.design.window](away, self.design)
        return window / window.sum(-1, keepdim=True)

    def loss(self, codes: Tensor, angles: Tensor, aspects: Tensor) -> Tensor:
        return -(self.encode(angles) * codes.log_softmax(-1)).sum(-1)

    def decode(self, codes: Tensor) -> Tensor:
        likeliest = codes.argmax(-1).to(codes.dtype)
        return (likeliest + (codes.softmax(-1) * self._bins_from(likeliest)).sum(-1)) * self._bin


class Fourier(AngleCoder):
    """A cosine and a sine for each harmonic. A rectangle repeats with 2t and a square with 4t."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.channels = 2 * len(design.harmonics)

    def _points(self, codes: Tensor) -> Tensor:
        return pairs(codes.tanh() if self.design.tanh else codes, len(self.design.harmonics))

    def encode(self, angles: Tensor) -> Tensor:
        turns = [harmonic * angles for harmonic in self.design.harmonics]
        return torch.stack([part for turn in turns for part in (turn.cos(), turn.sin())], -1)

    def loss(self, codes: Tensor, angles: Tensor, aspects: Tensor) -> Tensor:
        points, harmonics = self._points(codes), self.design.harmonics
        miss = points - self.encode(angles).unflatten(-1, (-1, 2))
        losses = (miss.abs() if self.design.distance == "l1" else miss.square()).sum(-1)
        if self.design.unit_length:
            losses = losses + self.design.unit_length * (points.norm(dim=-1) - 1).square()
        if 4 not in harmonics:
            return losses.sum(-1)
        # Which side of a near-square is the long one is noise, and 4t places it without that.
        sure = (3 * aspects.log()).clamp(0, 1)
        each = zip(harmonics, losses.unbind(-1), strict=True)
        return torch.stack([loss * sure if k % 4 else loss for k, loss in each]).sum(0)

    def decode(self, codes: Tensor) -> Tensor:
        """The highest harmonic gives the precision, and the lower ones say which period."""
        points = self._points(codes)
        phases = direction(points[..., 0], points[..., 1]).unbind(-1)
        angle = phases[0] / self.design.harmonics[0]
        for harmonic, phase in zip(self.design.harmonics[1:], phases[1:], strict=True):
            fine, period = phase / harmonic, math.tau / harmonic
            angle = fine + torch.round((angle - fine) / period) * period
        return angle


def direction(x: Tensor, y: Tensor) -> Tensor:
    """atan2, kept off the y axis, where its gradient or its ONNX form would divide by zero."""
    return torch.atan2(y, torch.where(x.abs() < 1e-6, 1e-6, x))


CODERS: dict[str, type[AngleCoder]] = {
    "fourier": Fourier,
    "csl": CircularSmoothLabel,
    "direct": Direct,
    "upright": Upright,
}
