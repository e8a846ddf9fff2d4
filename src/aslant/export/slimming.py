"""Changes that make a network cheaper, and that a short fine-tune must follow."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from aslant.errors import OptionError
from aslant.models.detector import Detector
from aslant.training.starting import inherit, seeded

_CHANNEL_BLOCK = 8  # kernels work on whole blocks, so odd widths would save nothing


def with_depthwise_angles(detector: Detector) -> Detector:
    """The angle branch's 3x3 convolution becomes the nearest depthwise and pointwise pair."""
    design = detector.card.design
    if design.upright or design.angle_branch == "depthwise":
        raise OptionError(f"{detector.card.name}: has no angle branch that could be made depthwise")
    slim = seeded(replace(detector.card, design=replace(design, angle_branch="depthwise")), 0)
    inherit(slim, detector)
    old, new = detector.network.state_dict(), slim.network.state_dict()
    for name in [name for name in new if name.endswith(".spread.weight")]:
        branch = name.removesuffix("spread.weight")
        full = branch + (
            "hidden.conv.weight" if f"{branch}hidden.conv.weight" in new else "out.weight"
        )
        if full in old and old[full].shape == (*new[full].shape[:2], 3, 3):
            outputs, strengths, taps = torch.linalg.svd(old[full].flatten(2).transpose(0, 1), False)
            new[name].copy_(taps[:, 0].view_as(new[name]))
            new[full].copy_((outputs[..., 0] * strengths[:, :1]).T[..., None, None])
    return slim.eval()


def prune(detector: Detector, share: float) -> None:
    """Removes the weakest `share` of each layer's channels, with all that depends on them."""
    import torch_pruning

    network = detector.network.eval().requires_grad_(True)
    layers = {n: m for n, m in network.named_modules() if isinstance(m, nn.Conv2d)}
    ends = [layer for name, layer in layers.items() if name.endswith(".out")]
    if detector.card.design.family == "s2anet":  # its head ties channels to taps and orientations
        ends = [layer for name, layer in layers.items() if name.startswith("pyramid.laterals")]
    reached: list[Tensor] = []
    hooks = [end.register_forward_hook(lambda _, __, out: reached.append(out)) for end in ends]

    def run_to_the_ends(_: nn.Module, images: Tensor) -> list[Tensor]:
        network(images)
        return reached

    pruner = torch_pruning.pruner.BasePruner(
        network,
        torch.zeros(1, len(detector.card.bands), 256, 256),
        torch_pruning.importance.GroupMagnitudeImportance(),
        pruning_ratio=0,
        pruning_ratio_dict={
            layer: _in_blocks(share, layer.out_channels) for layer in layers.values()
        },
        ignored_layers=ends,
        forward_fn=run_to_the_ends,
        unwrapped_parameters=[(w, 0) for n, w in network.named_parameters() if "orient." in n],
    )
    for hook in hooks:
        hook.remove()
    pruner.step()


def _in_blocks(share: float, channels: int) -> float:
    """The nearest share that leaves whole blocks, and at least one."""
    kept = max(1, round(channels * (1 - share) / _CHANNEL_BLOCK)) * _CHANNEL_BLOCK
    return max(0, 1 - (kept + 0.5) / channels)  # the pruner rounds down
