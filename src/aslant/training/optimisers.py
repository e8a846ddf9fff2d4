"""Which weights are trained, by which optimiser and at what rate."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from aslant.training.hardware import Hardware
from aslant.training.muon import Muon
from aslant.training.recipe import Schedule

_WARM_STEPS, _WARM_SHARE = 200, 0.05  # whichever ends first
_FLAT = 0.3
_DROPS = 6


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


class Optimisers:
    """Rates are tensors, so that a captured CUDA graph sees them change."""

    def __init__(self, network: nn.Module, schedule: Schedule, hardware: Hardware) -> None:
        sorted_out: dict[tuple[bool, float, float], list[Tensor]] = defaultdict(list)
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                # Outputs and depthwise kernels are not the kind of matrix that Muon suits.
                hidden = weight.ndim == 4 and weight.shape[1] > 1 and ".out." not in name
                rate = schedule.rate * (schedule.angle_rate if "angles" in name else 1)
                decay = schedule.decay * (weight.ndim > 1)
                sorted_out[hidden and schedule.optimiser == "muon", rate, decay].append(weight)
        groups: dict[bool, list[dict[str, Any]]] = defaultdict(list)
        for (muon, rate, decay), weights in sorted_out.items():
            now = torch.tensor(rate, device=hardware.device)
            groups[muon].append({"params": weights, "lr": now, "weight_decay": decay, "full": rate})

        self.weights = [weight for weights in sorted_out.values() for weight in weights]
        self._each: list[torch.optim.Optimizer] = [
            torch.optim.SGD(groups[False], momentum=schedule.momentum, fused=True)
            if schedule.optimiser == "sgd"
            else torch.optim.AdamW(groups[False], fused=True, capturable=hardware.on_gpu)
        ]
        if groups[True]:
            self._each.append(Muon(groups[True], schedule.momentum, hardware.dtype))

    def set_share(self, share: float) -> None:
        for optimiser in self._each:
            for group in optimiser.param_groups:
                group["lr"].fill_(group["full"] * share)

    def step(self) -> None:
        for optimiser in self._each:
            optimiser.step()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{number}.{index}.{key}": value
            for number, optimiser in enumerate(self._each)
            for index, values in optimiser.state_dict()["state"].items()
            for key, value in values.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, value in state.items():
            number, index, key = name.split(".")
            optimiser = self._each[int(number)]
            weight = [w for group in optimiser.param_groups for w in group["params"]][int(index)]
            # Fused kernels need their state laid out like the weight.
            kept = torch.empty_like(weight if value.shape == weight.shape else value)
            optimiser.state[weight][key] = kept.to(weight.device).copy_(value)
