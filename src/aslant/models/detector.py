"""A network with everything between raw pixels and scored boxes: what gets run and exported."""

import torch
from torch import Tensor, nn

from aslant.card import Card
from aslant.models.families import FAMILIES

PIXEL_DIVISOR, PIXEL_OFFSET = 64.0, 1.78


def as_input(pixels: Tensor) -> Tensor:
    """(N, H, W, bands) values from 0 to 255, as every network takes them."""
    return (pixels.float() / PIXEL_DIVISOR - PIXEL_OFFSET).permute(0, 3, 1, 2)


class Detector(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self.network = FAMILIES[card.design.family](card.design, len(card.classes), len(card.bands))

    def forward(self, pixels: Tensor, min_score: Tensor | None = None) -> Tensor:
        """(N, H, W, bands) bytes, H and W multiples of 32, to candidates before NMS.

        A row is cx, cy, w, h, angle, heading, score, class, the image's index, and then x and y
        of each keypoint. Without `min_score` there is a row for every prior.
        """
        found, coder = self.network.candidates(as_input(pixels), min_score), self.network.coder
        x, y = (found.priors[:, axis : axis + 1] + self.card.shift[axis] for axis in (0, 1))
        found = found._replace(priors=torch.cat([x, y, found.priors[:, 2:]], 1))
        headings = coder.headings(found.terms, found.priors)
        columns = [headings, found.scores, found.labels.float(), found.images.float()]
        parts = [coder.boxes(found.terms, found.priors), torch.stack(columns, 1)]
        if self.card.design.keypoints:
            parts.append(coder.keypoints(found.terms, found.priors).flatten(1))
        return torch.cat(parts, 1)
