"""A network with everything between raw pixels and scored boxes: what gets run and exported."""

from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from aslant.card import METADATA_KEY, Card
from aslant.errors import ModelError, cause_of
from aslant.files import atomic
from aslant.models.decoding import decode_boxes
from aslant.models.network import Network

PIXEL_DIVISOR, PIXEL_OFFSET = 64.0, 1.78


class Detector(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self.network = Network(len(card.classes), len(card.bands))

    def forward(self, pixels: Tensor, min_score: Tensor) -> Tensor:
        """(N, H, W, bands) bytes, H and W multiples of 32, to (K, 9) candidates before NMS.

        A row is cx, cy, w, h, angle, heading, score, class and the image's index.
        """
        images = (pixels.float() / PIXEL_DIVISOR - PIXEL_OFFSET).permute(0, 3, 1, 2)
        min_logit = torch.log(min_score / (1 - min_score))
        places, logits, terms = self.network.confident_cells(images, min_logit)
        image, row, column, stride = places.float().unbind(1)
        best, label = logits.float().max(1)
        boxes = decode_boxes(terms.float(), row, column, stride)
        return torch.cat([boxes, torch.stack([best.sigmoid(), label.float(), image], 1)], 1)


def save_detector(detector: Detector, path: Path) -> None:
    """Writes the card and float16 weights as safetensors."""
    state = detector.network.state_dict().items()
    weights = {
        name: value.half().contiguous() for name, value in state if value.is_floating_point()
    }
    with atomic(path) as draft:
        draft.write_bytes(safetensors.torch.save(weights, {METADATA_KEY: detector.card.to_json()}))


def load_detector(path: Path, card: Card | None = None) -> Detector:
    """Reads a safetensors model, in evaluation mode. `card` is for bare weights that have none."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            card = card or Card.from_json((file.metadata() or {}).get(METADATA_KEY), path)
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise ModelError(
            f"{path}: damaged, or not a safetensors file: {cause_of(error)}"
        ) from error
    if card.recipe != "default":
        raise ModelError(f"{path}: uses the recipe {card.recipe!r}, which this Aslant lacks")
    detector = Detector(card)
    try:
        detector.network.load_state_dict(weights)
    except RuntimeError as error:
        raise ModelError(f"{path}: its weights do not fit the {card.recipe} network") from error
    return detector.eval()
