"""Backbones: images in, and features at strides 4, 8, 16 and 32 out."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from aslant.design import Design
from aslant.errors import ModelError, cause_of
from aslant.models.layers import Unit, stage

STRIDES = [4, 8, 16, 32]


class Backbone(nn.Module):
    widths: list[int]  # of the four outputs


class Plain(Backbone):
    """3x3 convolutions and ReLU, which run near a processor's peak."""

    def __init__(self, design: Design, bands: int) -> None:
        super().__init__()
        stem, *self.widths = map(design.channels, (16, 32, 64, 128, 256))
        self.stem = Unit(bands, stem, stride=2)
        self.stage2, self.stage3, self.stage4, self.stage5 = map(
            stage, [stem, *self.widths], self.widths, map(design.blocks, (1, 2, 2, 1))
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        c3 = self.stage3(c2 := self.stage2(self.stem(images)))
        return [c2, c3, c4 := self.stage4(c3), self.stage5(c4)]


class _CrossStage(nn.Module):
    """Halves the resolution; one part of the channels then passes the residual blocks by."""

    def __init__(self, inputs: int, outputs: int, part: int, blocks: int, activation: str) -> None:
        super().__init__()
        unit = partial(Unit, activation=activation)
        self.down = unit(inputs, outputs, stride=2)
        self.bypass, self.enter = unit(outputs, part, 1), unit(outputs, part, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(unit(part, outputs // 2, 1), unit(outputs // 2, part))
            for _ in range(blocks)
        )
        self.leave, self.join = unit(part, part, 1), unit(2 * part, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        features = self.down(features)
        deep = self.enter(features)
        for block in self.blocks:
            deep = deep + block(deep)
        return self.join(torch.cat([self.leave(deep), self.bypass(features)], 1))


class Darknet(Backbone):
    """CSPDarknet53."""

    def __init__(self, design: Design, bands: int) -> None:
        super().__init__()
        widths = [design.channels(32 << n) for n in range(6)]
        self.widths = widths[2:]
        self.stem = Unit(bands, widths[0], activation=design.activation)
        parts = [widths[1], *(width // 2 for width in self.widths)]
        depths = map(design.blocks, (1, 2, 8, 8, 4))
        build = partial(_CrossStage, activation=design.activation)
        self.stages = nn.ModuleList(map(build, widths, widths[1:], parts, depths))

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [self.stem(images)]
        for step in self.stages:
            features.append(step(features[-1]))
        return features[2:]


class Timm(Backbone):
    def __init__(self, design: Design, bands: int, pretrained: bool = False) -> None:
        super().__init__()
        import timm

        # A name from a model file must not make timm fetch or read a configuration.
        name = design.backbone.removeprefix("timm/")
        if ":" in name or not timm.is_model(name):
            raise ModelError(f"unknown backbone {name!r}; choose plain, darknet or a model of timm")
        try:
            self.body = timm.create_model(name, pretrained, features_only=True, in_chans=bands)
        except Exception as error:  # timm and the hub's client raise many kinds
            advice = "; give --from scratch or backbone_weights" * pretrained
            raise ModelError(f"{name}: cannot be loaded: {cause_of(error)}{advice}") from error
        described = self.body.feature_info
        strides, widths = described.reduction(), described.channels()  # type: ignore[union-attr,operator]
        if strides[-4:] != STRIDES:
            raise ModelError(f"{name}: has features at strides {strides}, but {STRIDES} are needed")
        self.widths = widths[-4:]

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.body(images)[-4:]
        channels_last = str(getattr(self.body, "output_fmt", "")).endswith("NHWC")
        return [level.permute(0, 3, 1, 2) for level in features] if channels_last else features


BACKBONES: dict[str, Callable[[Design, int], Backbone]] = {"plain": Plain, "darknet": Darknet}


def build_backbone(design: Design, bands: int) -> Backbone:
    return BACKBONES.get(design.backbone, Timm)(design, bands)
