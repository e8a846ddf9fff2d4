"""What a run was asked to be, before any data is seen."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from aslant.card import Card
from aslant.design import Design
from aslant.detection.runtime import weights_file
from aslant.errors import OptionError
from aslant.files import PathLike
from aslant.models.detector import Detector
from aslant.models.storage import load_detector
from aslant.training.recipe import Recipe
from aslant.training.recipes import RECIPES, find_recipe
from aslant.training.run import Setup

SCRATCH, PRETRAINED, AERIAL = "scratch", "imagenet", "aerial"
_REPAIR = {"head_only": True, "rate": 1e-3}


@dataclass(frozen=True)
class Request:
    recipe: Recipe | PathLike | None
    start: PathLike | None
    minutes: float | None
    epochs: float | None
    settings: Mapping[str, Any]
    seed: int | None
    terms: str

    def __post_init__(self) -> None:
        if self.minutes is not None and self.epochs is not None:
            raise OptionError("give --minutes or --epochs, not both")
        for name, value in (("minutes", self.minutes), ("epochs", self.epochs)):
            if value is not None and not 0 < value < math.inf:
                raise OptionError(f"--{name} must be above 0, not {value}")
        if self.seed is not None and self.seed < 0:
            raise OptionError(f"the seed must not be negative, as {self.seed} is")
        self._recipe(None)  # a mistyped setting is told before any data is read

    def _recipe(self, parent: Card | None) -> Recipe:
        """Without a name, that of the model which the run starts from."""
        if isinstance(self.recipe, Recipe):
            recipe = self.recipe
        elif self.recipe is None and parent:
            base = RECIPES.get(parent.recipe, RECIPES["default"])
            recipe = replace(
                base, design=parent.design, schedule=replace(base.schedule, angle_rate=1)
            )
        elif self.recipe is None and self.start not in (None, SCRATCH, PRETRAINED, AERIAL):
            return RECIPES["default"]
        else:
            recipe = find_recipe(str(self.recipe or "default"))
        repairs = parent and self.settings.get("focus")
        return recipe.changed(**(_REPAIR if repairs else {}) | dict(self.settings))

    def resolve(self) -> tuple[Recipe, str, Detector | None]:
        """The recipe, the name of the start, and the model if the start is one."""
        start = os.fspath(self.start or _usual_start(self._recipe(None).design))
        parent = None if start in (SCRATCH, PRETRAINED) else load_detector(weights_file(start))
        recipe = self._recipe(parent.card if parent and self.start else None)
        if start == PRETRAINED and not recipe.design.from_timm:
            raise OptionError(f"--from {PRETRAINED} needs a backbone of timm; see `aslant recipes`")
        if recipe.schedule.backbone_weights and start != PRETRAINED:
            raise OptionError("give --from or backbone_weights, not both")
        if (recipe.schedule.head_only or recipe.schedule.same_model) and not parent:
            raise OptionError("head_only and same_model need a trained model to start --from")
        return recipe, start, parent

    def require_same_as(self, setup: Setup) -> None:
        """The command that began a run may be repeated to resume it, but not changed."""
        recipe = setup.recipe
        same = (
            self.recipe is None or _fills_in(recipe, self._recipe(None)),
            _fills_in(recipe, recipe.changed(**self.settings)),
            self.minutes is None or 60 * self.minutes == setup.seconds,
            self.epochs is None or self.epochs == recipe.schedule.epochs,
            self.seed in (None, setup.seed),
        )
        if not all(same):
            raise OptionError(
                "--resume continues a run with its own length and settings; "
                "to change them, start a new run --from it"
            )


def _fills_in(settled: Recipe, asked: Recipe) -> bool:
    """Whether the two differ only in what was left to the data."""
    left_open = (0, "auto", ("auto",), ())
    settings = settled.settings
    return settled.name == asked.name and all(
        value == settings[name]
        or name in ("epochs", "heading", "keypoints")
        or (value in left_open and not isinstance(value, bool))
        for name, value in asked.settings.items()
    )


def _usual_start(design: Design) -> str:
    if design.from_timm:
        return PRETRAINED
    return AERIAL if (design.backbone, design.width) == ("plain", 1) else SCRATCH
