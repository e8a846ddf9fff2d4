"""What a run was asked to be, before any data is seen."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from aslant.card import Card
from aslant.design import Design
from aslant.detection.model_files import weights_file
from aslant.errors import OptionError
from aslant.files import PathLike
from aslant.models.detector import Detector
from aslant.models.storage import load_detector
from aslant.training.recipe import MOST_EPOCHS, Recipe
from aslant.training.recipes import RECIPES, find_recipe
from aslant.training.run import Setup

SCRATCH, PRETRAINED, AERIAL = "scratch", "imagenet", "aerial"
_REPAIR = {"head_only": True, "rate": 1e-3}
_SET_BY_DATA = ("epochs", "heading", "keypoints")  # whatever was asked
_LEFT_OPEN = {  # the settings that the data fills in, with the value that asks for that
    name: RECIPES["default"].settings[name]
    for name in ("scale", "crop", "batch", "rotation", "mirror", "round", "nms", "anchors")
}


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
            if value is not None and not 0 < value <= MOST_EPOCHS:
                raise OptionError(f"--{name} must be above 0 and at most 1e9, not {value}")
        if self.seed is not None and not 0 <= self.seed < 2**63:
            raise OptionError(f"the seed must be from 0 to 2^63 - 1, not {self.seed}")
        if self.recipe is not None or not self._continues:
            self._changed(self._named)  # a mistyped setting is told before any data is read

    @property
    def _continues(self) -> bool:
        """Whether the start is a model of the user's, whose network is not known yet."""
        return self.start not in (None, SCRATCH, PRETRAINED, AERIAL)

    @property
    def _named(self) -> Recipe:
        given = self.recipe or "default"
        return given if isinstance(given, Recipe) else find_recipe(str(given))

    def _changed(self, recipe: Recipe) -> Recipe:
        from_model = self.start not in (None, SCRATCH, PRETRAINED)
        repairs = from_model and self.settings.get("focus")
        return recipe.changed(**(_REPAIR if repairs else {}) | dict(self.settings))

    def resolve(self) -> tuple[Recipe, str, Detector | None]:
        """The recipe, the name of the start, and the model if the start is one."""
        start = os.fspath(self.start or _usual_start(self._changed(self._named).design))
        parent = None if start in (SCRATCH, PRETRAINED) else load_detector(weights_file(start))
        if parent and self.start and self.recipe is None:
            recipe = self._changed(_recipe_of(parent.card))
        else:
            recipe = self._changed(self._named)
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
            _may_settle_as(self._changed(self._named), recipe)
            if self.recipe is not None
            else _may_settle_as(recipe.changed(**self.settings), recipe),
            self.minutes is None or 60 * self.minutes == setup.seconds,
            self.epochs is None or self.epochs == recipe.schedule.epochs,
            self.seed in (None, setup.seed),
        )
        if not all(same):
            raise OptionError(
                "--resume continues a run with its own length and settings; "
                "to change them, start a new run --from it"
            )


def _recipe_of(card: Card) -> Recipe:
    """The one that a model names, with the network that it has."""
    base = RECIPES.get(card.recipe, RECIPES["default"])
    return replace(base, design=card.design, schedule=replace(base.schedule, angle_rate=1))


def _may_settle_as(asked: Recipe, settled: Recipe) -> bool:
    """Whether the two differ only in what `asked` leaves to the data."""
    final = settled.settings
    differing = {name: value for name, value in asked.settings.items() if value != final[name]}
    return asked.name == settled.name and all(
        name in _SET_BY_DATA or (name in _LEFT_OPEN and value == _LEFT_OPEN[name])
        for name, value in differing.items()
    )


def _usual_start(design: Design) -> str:
    if design.from_timm:
        return PRETRAINED
    return AERIAL if (design.backbone, design.width) == ("plain", 1) else SCRATCH
