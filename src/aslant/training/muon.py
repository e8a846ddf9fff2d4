"""Muon for convolutions: momentum, made orthogonal before it is applied."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

# Each step is a x + b (x x') x + c (x x')^2 x, which pulls every singular value towards 1.
_NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)] * 4
_LIKE_ADAM = 0.2  # the RMS of an update, so that one rate suits both optimisers


class Muon(torch.optim.Optimizer):
    """torch's own takes only matrices, one at a time. This one stacks kernels of one shape."""

    def __init__(self, groups: list[dict[str, Any]], momentum: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"momentum": momentum})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                self._update(weights, group["lr"], group["weight_decay"], group["momentum"])

    def _update(self, weights: list[Tensor], rate: Tensor, decay: float, momentum: float) -> None:
        gradients = torch.stack([_as_matrix(weight.grad) for weight in weights])  # type: ignore[arg-type]
        state = self.state[weights[0]]
        if not state:
            state["momentum"] = torch.zeros_like(gradients)
        ahead = gradients.lerp_(state["momentum"].lerp_(gradients, 1 - momentum), momentum)
        updates = orthogonalised(ahead, self._dtype).float()
        updates *= rate * (_LIKE_ADAM * math.sqrt(max(updates.shape[1:])))
        kernels = [weight.permute(0, 2, 3, 1) for weight in weights]
        torch._foreach_mul_(kernels, 1 - rate * decay)
        torch._foreach_sub_(kernels, updates.reshape(-1, *kernels[0].shape).unbind())


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).flatten(1)  # no copy, as kernels are kept channels last


def orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    x = x.mT if tall else x
    for a, b, c in _NEWTON_SCHULZ:
        gram = x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        x = factor @ x
    return x.mT if tall else x
