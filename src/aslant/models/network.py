"""The default network: plain 3x3 convolutions and ReLU, which run near a processor's peak."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from aslant.models.layers import Branch, PyramidPool, Unit, cell_rows, stage

STRIDES = (8, 16, 32)
BOX_TERMS = 10


class Network(nn.Module):
    """A backbone, a two-way feature pyramid, and a class and a box branch on each level."""

    def __init__(self, classes: int, bands: int = 3) -> None:
        super().__init__()
        self.stem = Unit(bands, 16, stride=2)
        self.stage2 = stage(16, 32, blocks=1)
        self.stage3 = stage(32, 64, blocks=2)
        self.stage4 = stage(64, 128, blocks=2)
        self.stage5 = stage(128, 256, blocks=1)
        self.spp = PyramidPool(256, 128)

        self.enlarge = nn.Upsample(scale_factor=2)
        self.up5, self.lateral4, self.fuse4 = Unit(128, 96, 1), Unit(128, 96, 1), Unit(96, 96)
        self.up4, self.lateral3, self.out3 = Unit(96, 64, 1), Unit(64, 64, 1), Unit(64, 64)
        self.down3, self.out4 = Unit(64, 96, stride=2), Unit(96, 96)
        self.down4, self.out5 = Unit(96, 128, stride=2), Unit(128, 128)

        self.classes3, self.boxes3 = Branch(64, 64, classes), Branch(64, 48, BOX_TERMS)
        self.classes4, self.boxes4 = Branch(96, 64, classes), Branch(96, 48, BOX_TERMS)
        self.classes5, self.boxes5 = Branch(128, 64, classes), Branch(128, 48, BOX_TERMS)

    def forward(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Class logits and box terms, each (N, C, H, W), for every cell of each level."""
        return [(classes(level), boxes(level)) for level, classes, boxes in self._levels(images)]

    def confident_cells(self, images: Tensor, min_logit: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The cells whose best class reaches `min_logit`.

        Returns their (image, row, column, stride), class logits and box terms, a row a cell.
        The box branch runs on those cells alone, which spares a twelfth of the network's work.
        """
        places, logits, terms = [], [], []
        for stride, (level, classes, boxes) in zip(STRIDES, self._levels(images), strict=True):
            dense = classes(level)
            cells = torch.nonzero(dense.amax(1) >= min_logit)
            places.append(pad(cells, (0, 1), value=stride))
            logits.append(cell_rows(dense, *cells.unbind(1)))
            padded = boxes.at_cells(level, *_to_power_of_two(cells).unbind(1))
            terms.append(embedding(torch.arange(cells.shape[0], device=cells.device), padded))
        return torch.cat(places), torch.cat(logits), torch.cat(terms)

    def _levels(self, images: Tensor) -> list[tuple[Tensor, Branch, Branch]]:
        c3 = self.stage3(self.stage2(self.stem(images)))
        c4 = self.stage4(c3)
        t5 = self.spp(self.stage5(c4))
        t4 = self.fuse4(self.lateral4(c4) + self.enlarge(self.up5(t5)))
        p3 = self.out3(self.lateral3(c3) + self.enlarge(self.up4(t4)))
        p4 = self.out4(t4 + self.down3(p3))
        p5 = self.out5(t5 + self.down4(p4))
        return [
            (p3, self.classes3, self.boxes3),
            (p4, self.classes4, self.boxes4),
            (p5, self.classes5, self.boxes5),
        ]


def _to_power_of_two(cells: Tensor) -> Tensor:
    """Adds rows of zeros. Runtimes build and keep a kernel for each size of matrix they meet."""
    count = torch.ones_like(cells[:, 0]).sum()
    sizes = 2 ** torch.arange(4, 32, device=cells.device)
    spare = torch.where(sizes >= count, sizes, sizes[-1]).amin(0) - count
    return torch.cat([cells, cells.new_zeros(spare.item(), 3)])  # type: ignore[arg-type]
