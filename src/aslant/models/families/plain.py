"""The default network: a two-way feature pyramid, and small branches on each level."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from aslant.design import Design
from aslant.models.layers import Branch, PyramidPool, Unit, cell_rows
from aslant.models.network import Candidates, Network, Predictions

_SIZE_IN_STRIDES = 3.0


class PlainNetwork(Network):
    def __init__(self, design: Design, classes: int, bands: int) -> None:
        shapes = [[(_SIZE_IN_STRIDES * s, _SIZE_IN_STRIDES * s, s, s)] for s in design.strides]
        super().__init__(design, bands, shapes)
        _, c3, c4, c5 = self.backbone.widths
        p3, p4, p5, for_classes, for_boxes = map(design.channels, (64, 96, 128, 64, 48))
        self.spp = PyramidPool(c5, p5 // 2, p5)
        self.enlarge = nn.Upsample(scale_factor=2)
        self.up5, self.lateral4, self.fuse4 = Unit(p5, p4, 1), Unit(c4, p4, 1), Unit(p4, p4)
        self.up4, self.lateral3, self.out3 = Unit(p4, p3, 1), Unit(c3, p3, 1), Unit(p3, p3)
        self.down3, self.out4 = Unit(p3, p4, stride=2), Unit(p4, p4)
        self.down4, self.out5 = Unit(p4, p5, stride=2), Unit(p5, p5)

        for level, width in enumerate((p3, p4, p5), 3):
            self.add_module(f"classes{level}", Branch(width, for_classes, classes))
            self.add_module(f"boxes{level}", Branch(width, for_boxes, self.coder.box_channels))
            if channels := self.coder.angle_channels:
                separable = design.angle_branch == "depthwise"
                self.add_module(f"angles{level}", Branch(width, for_boxes, channels, separable))
        self.calm_outputs()

    def forward(self, images: Tensor) -> list[Predictions]:
        outputs = []
        for level, features in enumerate(self._pyramid(images), 3):
            names = "classes", "boxes", "angles", "quality"
            branches = [getattr(self, f"{name}{level}", None) for name in names]
            outputs.append([branch(features) if branch else None for branch in branches])
        return [self.gather(outputs)]

    def candidates(self, images: Tensor, min_score: Tensor | None) -> Candidates:
        """The box branch runs on the confident cells alone, which spares a twelfth of the work."""
        if min_score is None or self.coder.angle_channels:
            return super().candidates(images, min_score)
        min_logit = torch.log(min_score / (1 - min_score))
        owners, logits, terms, priors = [], [], [], []
        for number, features in enumerate(self._pyramid(images)):
            classes, boxes = (getattr(self, f"{name}{number + 3}") for name in ("classes", "boxes"))
            dense = classes(features)
            cells = torch.nonzero(dense.amax(1) >= min_logit)
            image, row, column = cells.unbind(1)
            owners.append(image)
            logits.append(cell_rows(dense, image, row, column))
            padded = boxes.at_cells(features, *_to_power_of_two(cells).unbind(1))
            terms.append(embedding(torch.arange(cells.shape[0], device=cells.device), padded))
            centres = (torch.stack([column, row], 1) + 0.5) * self.design.strides[number]
            priors.append(torch.cat([centres, self.shapes[number].expand(cells.shape[0], 5)], 1))
        best, labels = torch.cat(logits).float().max(1)
        return Candidates(
            torch.cat(owners), best.sigmoid(), labels, torch.cat(terms).float(), torch.cat(priors)
        )

    def _pyramid(self, images: Tensor) -> list[Tensor]:
        _, c3, c4, c5 = self.backbone(images)
        t5 = self.spp(c5)
        t4 = self.fuse4(self.lateral4(c4) + self.enlarge(self.up5(t5)))
        p3 = self.out3(self.lateral3(c3) + self.enlarge(self.up4(t4)))
        p4 = self.out4(t4 + self.down3(p3))
        return [p3, p4, self.out5(t5 + self.down4(p4))]


def _to_power_of_two(cells: Tensor) -> Tensor:
    """Adds rows of zeros. Runtimes build and keep a kernel for each size of matrix they meet."""
    count = torch.ones_like(cells[:, 0]).sum()
    sizes = torch.tensor([1 << power for power in range(4, 32)], device=cells.device)
    size = torch.where(sizes >= count, sizes, sizes[-1]).amin(0)
    rows = torch.arange(size, device=cells.device).clamp(max=count)  # type: ignore[call-overload]
    return embedding(rows, torch.cat([cells, cells.new_zeros(1, 3)]))
