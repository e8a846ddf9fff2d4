"""Muon for convolutions: momentum, made orthogonal before it is applied."""

import math

import torch
from torch import Tensor

# Each step is a x + b (x x') x + c (x x')^2 x, which pulls every singular value towards 1.
_A, _B, _C = 3.4445, -4.7750, 2.0315
_PAIRS_OF_STEPS = 2
_LIKE_ADAM = 0.2  # the RMS of an update, so that one rate suits both optimisers


def muon(
    weights: list[Tensor],
    state: dict[str, Tensor],
    rate: Tensor,
    decay: float,
    momentum: float,
    dtype: torch.dtype,
) -> None:
    """Updates kernels of one shape together. torch's own takes only matrices, one at a time."""
    gradients = torch.stack([_as_matrix(weight.grad) for weight in weights])  # type: ignore[arg-type]
    if not state:
        state["momentum"] = torch.zeros_like(gradients)
    ahead = gradients.lerp_(state["momentum"].lerp_(gradients, 1 - momentum), momentum)
    updates = ahead.copy_(orthogonalised(ahead, dtype))
    updates *= rate * (_LIKE_ADAM * math.sqrt(max(updates.shape[1:])))
    kernels = [weight.permute(0, 2, 3, 1) for weight in weights]
    torch._foreach_mul_(kernels, 1 - rate * decay)
    torch._foreach_sub_(kernels, updates.reshape(-1, *kernels[0].shape).unbind())


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).flatten(1)  # no copy, as kernels are kept channels last


def orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Takes two steps at a time on the small x x', since x is many times as wide as it is tall."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    x = x.mT if tall else x
    for _ in range(_PAIRS_OF_STEPS):
        first = _factor(gram := x @ x.mT)
        x = _factor(first @ gram @ first) @ first @ x
    return x.mT if tall else x


def _factor(gram: Tensor) -> Tensor:
    factor = torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C)
    factor.diagonal(dim1=1, dim2=2).add_(_A)
    return factor
