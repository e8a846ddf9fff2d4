"""Quantisation-aware training: convolutions that round as they will in INT8."""

import torch
from torch import Tensor, nn

# Seven bits: without VNNI, x86 adds two byte products in 16 bits, and only those always fit.
WEIGHT_LEVELS = 63


class _RoundingConv(nn.Conv2d):
    """Weights have a range for each output, so batch norm can be folded in afterwards."""

    def forward(self, features: Tensor) -> Tensor:
        with torch.no_grad():
            # Calibration takes the mean of each image's extremes, and so does this.
            top = features.abs().amax((1, 2, 3)).float().mean()
            levels = torch.where(features.amin() < 0, 127, 255)
            largest = self.weight.abs().amax((1, 2, 3), keepdim=True)
        weight = _rounded(self.weight, largest, WEIGHT_LEVELS)
        return self._conv_forward(_rounded(features, top, levels), weight, self.bias)


def _rounded(values: Tensor, top: Tensor, levels: Tensor | int) -> Tensor:
    """Gradients pass as if nothing had been rounded."""
    with torch.no_grad():
        step = top.clamp(min=1e-12) / levels
        error = (values.float().clamp(-top, top) / step).round_().mul_(step).sub_(values)
    return values + error.to(values.dtype)


def round_as_int8(network: nn.Module) -> None:
    """All but the first convolution, whose input is bytes already."""
    for layer in [layer for layer in network.modules() if type(layer) is nn.Conv2d][1:]:
        layer.__class__ = _RoundingConv
