"""What every family of networks offers to the trainer, the detector and the exporter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from aslant.design import Design
from aslant.models.backbones import build_backbone
from aslant.models.coding import Coder

UNLIKELY = -math.log(99)  # a logit to start from, since nearly every cell is background
Shape = tuple[float, float, float, float]  # of a prior: w, h, and its two units of offset


class Level(NamedTuple):
    stride: int
    height: int
    width: int


class Predictions(NamedTuple):
    """For N images and P priors: level by level, row by row, and a cell's anchors last."""

    logits: Tensor  # (N, P, classes)
    terms: Tensor  # (N, P, T), as `Coder` reads them
    quality: Tensor | None  # (N, P, 1): the logit of objectness or centre-ness
    priors: Tensor  # (N, P, 7)
    levels: list[Level]


class Candidates(NamedTuple):
    """K predictions, each with its best class."""

    images: Tensor
    scores: Tensor
    labels: Tensor
    terms: Tensor
    priors: Tensor


class Network(nn.Module):
    """Names carry meaning: the head's parts hold `classes`, `boxes`, `angles` or `quality` in
    theirs, and end in a convolution called `out`.
    """

    shapes: Tensor  # (levels, anchors, 5): a prior without its centre

    def __init__(self, design: Design, bands: int, shapes: Sequence[Sequence[Shape]]) -> None:
        super().__init__()
        self.design, self.coder = design, Coder(design)
        self.backbone = build_backbone(design, bands)
        turns = [math.radians(angle) for angle in design.anchor_angles]
        table = [[(w, h, t, x, y) for w, h, x, y in level for t in turns] for level in shapes]
        self.register_buffer("shapes", torch.tensor(table), persistent=False)
        self.anchors = len(table[0])

    def forward(self, images: Tensor) -> list[Predictions]:
        """(N, bands, H, W) to the predictions of each stage, in float32. The last one counts."""
        raise NotImplementedError

    def candidates(self, images: Tensor, min_score: Tensor | None) -> Candidates:
        """Those that reach `min_score`; with None all, so that shapes do not depend on pixels."""
        found = self(images)[-1]
        best, labels = found.logits.max(2)
        scores = best.sigmoid()
        if found.quality is not None:
            scores = scores * found.quality[..., 0].sigmoid()
        count, priors = scores.shape
        if min_score is None:
            rows = torch.arange(count * priors, device=scores.device)
        else:
            rows = torch.nonzero(scores.flatten() >= min_score)[:, 0]
        columns = scores[..., None], labels[..., None].float(), found.terms, found.priors
        scores, labels, terms, places = (embedding(rows, c.flatten(0, 1)) for c in columns)
        return Candidates(rows // priors, scores[:, 0], labels[:, 0], terms, places)

    def priors_of(self, number: int, features: Tensor) -> Tensor:
        """(N, H * W * anchors, 7) for the (N, C, H, W) features of a level."""
        count, _, height, width = features.shape
        y, x = (torch.arange(side, device=features.device) + 0.5 for side in (height, width))
        grid = (height, width, self.anchors, -1)
        parts = x[:, None, None], y[:, None, None, None]
        centres = [(part * self.design.strides[number]).expand(grid) for part in parts]
        priors = torch.cat([*centres, self.shapes[number].expand(grid)], -1)
        return priors.reshape(1, -1, 7).expand(count, -1, -1)

    def gather(
        self, outputs: Sequence[Sequence[Tensor | None]], priors: Sequence[Tensor] = ()
    ) -> Predictions:
        """From each level's (N, anchors * C, H, W) classes, boxes, angles and quality."""
        first = [level[0] for level in outputs if level[0] is not None]

        def joined(part: int) -> Tensor | None:
            maps = [output for level in outputs if (output := level[part]) is not None]
            return (
                torch.cat([per_prior(m, self.anchors) for m in maps], 1).float() if maps else None
            )

        logits, terms, angles, quality = map(joined, range(4))
        assert logits is not None and terms is not None
        priors = priors or [self.priors_of(*numbered) for numbered in enumerate(first)]
        sizes = zip(self.design.strides, first, strict=True)
        return Predictions(
            logits,
            terms if angles is None else torch.cat([terms, angles], 2),
            quality,
            torch.cat(list(priors), 1),
            [Level(stride, level.shape[2], level.shape[3]) for stride, level in sizes],
        )

    def calm_outputs(self, rare: str = "classes") -> None:
        """Starts every prediction at its prior, and the outputs called `rare` at unlikely."""
        for name, module in self.named_modules():
            if name.endswith(".out") and isinstance(module, nn.Conv2d):
                assert module.bias is not None
                nn.init.normal_(module.weight, std=0.1 / math.sqrt(module.weight[0].numel()))
                nn.init.constant_(module.bias, UNLIKELY if rare in name else 0)


def per_prior(output: Tensor, anchors: int) -> Tensor:
    """(N, anchors * C, H, W) as (N, H * W * anchors, C)."""
    return output.permute(0, 2, 3, 1).reshape(output.shape[0], -1, output.shape[1] // anchors)


def anchors_by_level(design: Design) -> list[tuple[tuple[float, float], ...]]:
    share = len(design.anchors) // len(design.strides)
    return [design.anchors[n * share : (n + 1) * share] for n in range(len(design.strides))]
