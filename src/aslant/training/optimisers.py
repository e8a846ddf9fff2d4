"""Which weights are trained, by which optimiser and at what rate."""

from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from aslant.training.hardware import Hardware
from aslant.training.muon import muon
from aslant.training.recipe import Schedule

_WARM_STEPS, _WARM_SHARE = 200, 0.05  # whichever ends first
_FLAT = 0.3
_DROPS = 6
_ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}


def rate_share(schedule: Schedule, step: int, progress: float) -> float:
    """The share of the full rate at this point of a run."""
    warm = min(1, max((step + 1) / _WARM_STEPS, progress / _WARM_SHARE))
    if schedule.fall == "steps":
        return warm * 0.1 ** int(progress * _DROPS)
    return warm * min(1, (1 - progress) / (1 - _FLAT))


def freeze_all_but_box_head(network: nn.Module) -> None:
    for name, module in network.named_modules():
        if "boxes" not in name and "angles" not in name:
            module.training = False  # so batch norm keeps its statistics
            for weight in module.parameters(recurse=False):
                weight.requires_grad_(False)


class _Group(NamedTuple):
    method: str
    weights: list[Tensor]
    full_rate: float
    rate: Tensor  # a tensor, so that a captured CUDA graph sees it change
    decay: float


class Optimisers:
    """Calls torch's functions, since its optimiser classes spend seconds importing its compiler."""

    def __init__(self, network: nn.Module, schedule: Schedule, hardware: Hardware) -> None:
        self._momentum, self._dtype = schedule.momentum, hardware.dtype
        sorted_out: dict[tuple[str, float, float], list[Tensor]] = defaultdict(list)
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                # Outputs and depthwise kernels are not the kind of matrix that Muon suits.
                hidden = weight.ndim == 4 and weight.shape[1] > 1 and ".out." not in name
                method = schedule.optimiser
                method = "adamw" if method == "muon" and not hidden else method
                rate = schedule.rate * (schedule.angle_rate if "angles" in name else 1)
                sorted_out[method, rate, schedule.decay * (weight.ndim > 1)].append(weight)
        self.groups = [
            _Group(method, weights, rate, torch.tensor(rate, device=hardware.device), decay)
            for (method, rate, decay), weights in sorted_out.items()
        ]
        self.weights = [weight for group in self.groups for weight in group.weights]
        self._state: dict[Tensor, dict[str, Tensor]] = {weight: {} for weight in self.weights}
        self._by_name: dict[str, Tensor] = {}  # as in a checkpoint
        for number, by_muon in enumerate((False, True)):
            mine = [w for g in self.groups if (g.method == "muon") == by_muon for w in g.weights]
            self._by_name |= {f"{number}.{index}": weight for index, weight in enumerate(mine)}

    def set_share(self, share: float) -> None:
        for group in self.groups:
            group.rate.fill_(group.full_rate * share)

    @torch.no_grad()
    def step(self) -> None:
        methods = {"muon": self._muon, "adamw": self._adamw, "sgd": self._sgd}
        for group in self.groups:
            if used := [weight for weight in group.weights if weight.grad is not None]:
                methods[group.method](used, group)

    def _muon(self, weights: list[Tensor], group: _Group) -> None:
        alike = defaultdict(list)
        for weight in weights:
            alike[weight.shape].append(weight)
        for same in alike.values():
            muon(same, self._state[same[0]], group.rate, group.decay, self._momentum, self._dtype)

    def _adamw(self, weights: list[Tensor], group: _Group) -> None:
        means, squares, steps = (self._kept(weights, k) for k in ("exp_avg", "exp_avg_sq", "step"))
        options = {**_ADAM, **_fused(group)}
        adamw(weights, _gradients(weights), means, squares, [], steps, **options)

    def _sgd(self, weights: list[Tensor], group: _Group) -> None:
        kept = list[Tensor | None](self._kept(weights, "momentum_buffer"))
        options = {"momentum": self._momentum, "dampening": 0, "nesterov": False, **_fused(group)}
        sgd(weights, _gradients(weights), kept, **options)

    def _kept(self, weights: list[Tensor], key: str) -> list[Tensor]:
        for weight in weights:
            if key not in (state := self._state[weight]):
                state[key] = weight.new_zeros(()) if key == "step" else torch.zeros_like(weight)
        return [self._state[weight][key] for weight in weights]

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{key}": value
            for name, weight in self._by_name.items()
            for key, value in self._state[weight].items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, value in state.items():
            owner, _, key = name.rpartition(".")
            weight = self._by_name[owner]
            if key == "momentum":  # Muon's, for all kernels of this shape
                if value.shape[1:] != (len(weight), weight[0].numel()):
                    raise ValueError(name)
                self._state[weight][key] = value.to(weight, copy=True)
            else:  # fused kernels need their state laid out like the weight
                self._kept([weight], key)[0].copy_(value)


def _gradients(weights: list[Tensor]) -> list[Tensor]:
    return [weight.grad for weight in weights if weight.grad is not None]


def _fused(group: _Group) -> dict[str, Any]:
    return {"lr": group.rate, "weight_decay": group.decay, "fused": True, "maximize": False}
