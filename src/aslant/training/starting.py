"""The weights that a run starts from."""

import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from aslant.card import RGB, Card
from aslant.errors import ModelError, cause_of
from aslant.models.backbones import Timm
from aslant.models.detector import Detector
from aslant.models.outline import outline
from aslant.models.storage import is_sound, narrow_to, read_tensors

_WRAPPERS = ("state_dict", "model", "teacher")  # keys that training scripts keep weights under


def seeded(card: Card, seed: int) -> Detector:
    outline(card)  # refuses one that is too large
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return Detector(card)


def inherit(detector: Detector, parent: Detector) -> float:
    """Copies what fits, matching classes and bands by name, and returns its share of all."""
    card, old, given = detector.card, parent.card, parent.network.state_dict()
    if _body(card) == _body(old):
        narrow_to(detector.network, given)
    mine, copied = detector.network.state_dict(), 0
    first = _first_convolution(detector.network)
    for name, value in given.items():
        if (target := mine.get(name)) is None:
            continue
        if name == first:
            value = _for_bands(value, old.bands, card.bands)
        if ".out." in name and value.shape[1:] == target.shape[1:]:
            if detector.network.anchors != parent.network.anchors:
                continue
            rows = _shared_rows(name, detector, parent)
            by_anchor = [x.unflatten(0, (parent.network.anchors, -1)) for x in (target, value)]
            by_anchor[0][:, list(rows)] = by_anchor[1][:, list(rows.values())]
        elif value.shape == target.shape:
            copied += target.copy_(value).numel()
    return copied / sum(value.numel() for value in mine.values())


def _body(card: Card) -> tuple[object, ...]:
    """What must agree for a pruned parent's widths to carry over."""
    d = card.design
    return d.family, d.backbone, d.width, d.depth, d.stride4, d.spp, d.angle_branch, d.upright


def _shared_rows(name: str, detector: Detector, parent: Detector) -> dict[int, int]:
    """For an output layer: which of its channels is which of the parent's."""

    def meanings(model: Detector) -> Sequence[object]:
        design, coder = model.card.design, model.network.coder
        kind = design.coder, design.harmonics, design.tanh, design.bins
        angles = [(kind, n) for n in range(coder.angles.channels)]
        points = [("point", design.keypoints, n) for n in range(2 * design.keypoints)]
        boxes = [*range(4 + 2 * design.heading), *points, *angles][: coder.box_channels]
        parts = {"classes": model.card.classes, "angles": angles, "boxes": boxes}
        return next((rows for part, rows in parts.items() if part in name), ["quality"])

    theirs = {meaning: row for row, meaning in enumerate(meanings(parent))}
    return {row: theirs[m] for row, m in enumerate(meanings(detector)) if m in theirs}


def _first_convolution(network: nn.Module) -> str:
    return next(f"{n}.weight" for n, m in network.named_modules() if isinstance(m, nn.Conv2d))


def _for_bands(kernel: Tensor, old: Sequence[str], new: Sequence[str]) -> Tensor:
    """A known band keeps its weights. Those of bands that are gone go evenly to the new ones."""
    gone = kernel[:, [band not in new for band in old]].sum(1)
    added = [band for band in new if band not in old]
    planes = [kernel[:, old.index(b)] if b in old else gone / len(added) for b in new]
    return torch.stack(planes, 1)


def load_backbone(detector: Detector, checkpoint: str) -> tuple[str, str]:
    """Gives a timm backbone its pretrained weights, or a file's. Returns their origin and terms."""
    backbone, design = detector.network.backbone, detector.card.design
    assert isinstance(backbone, Timm)
    if checkpoint:
        given, origin, terms = _read_checkpoint(Path(checkpoint)), Path(checkpoint).name, ""
    else:
        trained = Timm(design, len(RGB), pretrained=True).body
        given, origin = trained.state_dict(), f"timm/{design.backbone.removeprefix('timm/')}"
        licence = trained.pretrained_cfg.get("license")  # type: ignore[union-attr,operator]
        terms = f"The weights of {origin} are licensed {licence}." if licence else ""
    mine, first = backbone.body.state_dict(), _first_convolution(backbone.body)
    # Self-supervised trainers save the backbone under a prefix, such as module.encoder_q.
    prefixes = [name.removesuffix(first) for name in given if name.endswith(first)]
    prefix = max(prefixes, key=lambda p: sum(p + name in given for name in mine), default="")
    for name, target in mine.items():
        value = given.get(prefix + name)
        if value is not None and name == first and value.shape[1] == len(RGB):
            value = _for_bands(value, RGB, detector.card.bands)
        if value is not None and value.shape == target.shape:
            target.copy_(value)
        elif target.is_floating_point():
            raise ModelError(f"{checkpoint}: has no {name} that fits {design.backbone}")
    if not is_sound(backbone):
        raise ModelError(f"{checkpoint or origin}: some of its weights are not finite")
    return origin, terms


def _read_checkpoint(path: Path) -> Mapping[str, Tensor]:
    if path.suffix.lower() == ".safetensors":
        return read_tensors(path)[0]
    try:
        stored = torch.load(path, "cpu", weights_only=True)  # which runs no code from the file
        return next((stored[key] for key in _WRAPPERS if key in stored), stored)
    except (OSError, RuntimeError, TypeError, EOFError, pickle.UnpicklingError) as error:
        cause = cause_of(error) if isinstance(error, OSError) else "it is not plain tensors"
        raise ModelError(f"{path}: cannot be read as a checkpoint: {cause}") from error
