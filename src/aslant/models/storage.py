"""Models as safetensors files."""

from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from aslant.card import METADATA_KEY, Card
from aslant.errors import ModelError, cause_of
from aslant.files import atomic
from aslant.models.detector import Detector
from aslant.models.outline import outline

_WAS_OUTSIDE_BACKBONE = ("stem.", "stage")  # in format 1


def write_tensors(path: Path, tensors: Mapping[str, Tensor], note: str) -> None:
    plain = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    with atomic(path) as draft:
        draft.write_bytes(safetensors.torch.save(plain, {METADATA_KEY: note}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], str | None]:
    """The tensors, and Aslant's note if there is one."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return tensors, (file.metadata() or {}).get(METADATA_KEY)
    except (OSError, RuntimeError, MemoryError, safetensors.SafetensorError) as error:
        cause = cause_of(error)
        raise ModelError(f"{path}: damaged, or not a safetensors file: {cause}") from error


def save_detector(detector: Detector, path: Path, dtype: torch.dtype = torch.float32) -> None:
    weights = {name: value.to(dtype) for name, value in floats_of(detector.network).items()}
    write_tensors(path, weights, detector.card.to_json())


def load_detector(path: Path, card: Card | None = None) -> Detector:
    """Reads a model, in evaluation mode. `card` is for bare weights that have none."""
    stored, note = read_tensors(path)
    card = card or Card.from_json(note, path)
    weights = {"backbone." * n.startswith(_WAS_OUTSIDE_BACKBONE) + n: w for n, w in stored.items()}
    try:
        # A card can ask for any amount of memory, so its network is first held against the file.
        _require_fit(outline(card).network, weights)
        detector = Detector(card).eval()
        pruned = narrow_to(detector.network, weights)
        detector.network.load_state_dict(weights)
        if not is_sound(detector.network):
            raise ModelError("its weights are damaged: some are not finite, or a variance is < 0")
        if pruned:  # only running it shows whether its layers still fit each other
            with torch.no_grad():
                detector(torch.zeros(1, 64, 64, len(card.bands)))
    except (RuntimeError, ArithmeticError) as error:
        raise ModelError(f"{path}: its weights do not fit the network that it describes") from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    return detector


def _require_fit(network: nn.Module, weights: Mapping[str, Tensor]) -> None:
    narrow_to(network, weights)
    for name, value in floats_of(network).items():
        if name not in weights or weights[name].shape != value.shape:
            raise RuntimeError(name)


def floats_of(network: nn.Module) -> dict[str, Tensor]:
    """Weights and statistics, without batch norm's counters."""
    return {name: x for name, x in network.state_dict().items() if x.is_floating_point()}


def is_sound(network: nn.Module) -> bool:
    values = floats_of(network)
    variances = [x for name, x in values.items() if name.endswith("running_var")]
    finite = torch.stack(torch._foreach_norm(list(values.values()))).isfinite().all()
    return bool(finite) and not (variances and bool(torch.cat(variances).min() < 0))


def narrow_to(network: nn.Module, weights: Mapping[str, Tensor]) -> bool:
    """Gives layers the widths that pruned weights have, and says whether any changed."""
    changed, first = False, True
    for name, layer in network.named_modules():
        given = weights.get(f"{name}.weight")
        if given is None or not given.ndim or not isinstance(layer, nn.Conv2d | nn.BatchNorm2d):
            continue
        # The bands and the outputs are the card's to say.
        shape = list(layer.weight.shape)
        outputs = shape[0] if name.endswith(".out") else len(given)
        inputs, first = (shape[1:2] if first else list(given.shape[1:2])), False
        if given.ndim != len(shape) or [outputs, *inputs] == shape[:2]:
            continue
        changed = True
        for key, value in layer.state_dict().items():
            if value.ndim:
                kept = value[:outputs, : inputs[0]] if value.ndim > 1 else value[:outputs]
                getattr(layer, key).data = kept.clone()
        if isinstance(layer, nn.BatchNorm2d):
            layer.num_features = outputs
        else:
            layer.groups = outputs if layer.groups == layer.out_channels > 1 else layer.groups
            layer.in_channels, layer.out_channels = inputs[0] * layer.groups, outputs
    return changed
