"""From what was asked for and the data to the full set-up of a run, and how it is told."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aslant.api.training_data import TrainingData
from aslant.api.training_request import PRETRAINED, Request
from aslant.card import Card
from aslant.errors import ModelError, OptionError, TrainingError
from aslant.models.detector import Detector
from aslant.training import choices
from aslant.training.hardware import Hardware
from aslant.training.loading import Layout, survey
from aslant.training.recipe import Recipe
from aslant.training.run import Run, Setup
from aslant.training.starting import inherit, load_backbone, seeded

_UNTUNED_THRESHOLD = 0.25
_LEAST_INHERITED = 0.02


def prepare(
    request: Request, data: TrainingData, folder: Path, hardware: Hardware
) -> tuple[Setup, Detector, Layout, str]:
    """Also returns a line on where the weights come from."""
    recipe, start, parent = request.resolve()
    seed, name = request.seed or 0, folder.absolute().name
    if parent and (recipe.schedule.same_model or recipe.schedule.head_only):
        card = replace(parent.card, name=name)
        if unknown := set(data.train.objects.classes) - set(card.classes):
            raise OptionError(f"{start}: has no class {min(unknown)!r}, and is to stay as it is")
        recipe = recipe.changed(nms=recipe.feed.nms or card.nms, scale=card.scale)
        layout = Layout.of(data.train.objects, card)
    else:
        card, layout = _new_card(name, recipe, data)
        fronts = bool(np.isfinite(layout.labels.headings).any()) and not recipe.design.upright
        points = layout.labels.keypoints
        recipe = recipe.changed(
            scale=card.scale,
            heading=recipe.design.heading or fronts,
            keypoints=points.shape[1] * bool(np.isfinite(points).any()),
        )
    free = hardware.gpu_memory
    recipe = choices.settle(recipe, layout.labels, layout.sizes, card.classes, free, seed)
    feed, epochs = recipe.feed, request.epochs or recipe.schedule.epochs
    an_epoch = layout.sizes.prod(1).sum() / (feed.crop**2 * feed.batch * hardware.processes)
    usual = choices.usual_steps(an_epoch, hardware.on_gpu, fresh=parent is None)
    steps = 0 if request.minutes else math.ceil(epochs * an_epoch) or usual
    if not request.epochs and steps:  # a published number of epochs is few steps on a small set
        steps, epochs = max(steps, choices.FEWEST_STEPS), 0
    recipe = recipe.changed(epochs=(epochs or round(steps / an_epoch, 1)) * (steps > 0))

    across = max(card.nms_across_classes, feed.nms)
    card = replace(card, design=recipe.design, nms=feed.nms, nms_across_classes=across)
    try:
        detector = seeded(card, seed)
    except ModelError as error:
        source = recipe.name if isinstance(request.recipe, Recipe | None) else request.recipe
        raise ModelError(f"{source}: {error}") from error
    origin, ancestry, terms = _give_start(detector, recipe, start, parent)
    detector.card = replace(
        card,
        data=tuple(dict.fromkeys([*ancestry, data.train.path.absolute().name])),
        terms=" ".join(filter(None, (terms, request.terms))),
    )
    length = steps, 60 * (request.minutes or 0)
    setup = Setup(recipe, detector.card, *length, seed, data.stored_options, data.fingerprint)
    return setup, detector, layout, origin


def resumed(setup: Setup, data: TrainingData, run: Run) -> tuple[Detector, Layout]:
    objects = data.train.objects
    if data.fingerprint != setup.fingerprint or not set(objects.classes) <= set(setup.card.classes):
        raise TrainingError(f"{data.train.path}: is not the data that {run.folder} began with")
    try:
        return seeded(setup.card, setup.seed), Layout.of(objects, setup.card)
    except ModelError as error:
        raise ModelError(f"{run.setup}: {error}") from error


def _new_card(name: str, recipe: Recipe, data: TrainingData) -> tuple[Card, Layout]:
    objects = data.train.objects
    bands, resolution = survey(objects.images, data.options.get("bands"))
    thresholds = (_UNTUNED_THRESHOLD,) * len(objects.classes)
    card = Card(name, objects.classes, thresholds, recipe.name, bands=bands, resolution=resolution)
    layout = Layout.of(objects, card)
    scale = recipe.feed.scale or choices.choose_scale(layout.labels.boxes[~layout.labels.ignored])
    card = replace(card, scale=scale)
    return card, layout if scale == 1 else Layout.of(objects, card)


def _give_start(
    detector: Detector, recipe: Recipe, start: str, parent: Detector | None
) -> tuple[str, tuple[str, ...], str]:
    """Loads the first weights. Returns what to say of them, and their data and terms."""
    if parent:
        if inherit(detector, parent) < _LEAST_INHERITED:
            raise ModelError(f"{start}: its weights do not fit the {recipe.name} network")
        origin, ancestry, terms = start, parent.card.data, parent.card.terms
    elif start == PRETRAINED:
        origin, terms = load_backbone(detector, recipe.schedule.backbone_weights)
        ancestry = (origin,)
    else:
        return "random weights", (), ""
    passed_on = f", whose terms pass on to this model (--from scratch is the clean start): {terms}"
    return origin + passed_on * bool(terms), ancestry, terms


def describe(setup: Setup, data: TrainingData, origin: str, hardware: Hardware) -> Iterator[str]:
    recipe, card, feed = setup.recipe, setup.card, setup.recipe.feed

    def size_of(objects: Any) -> str:
        counts = {"image": len(objects.images), "object": (~objects.difficult).sum()}
        return ", ".join(f"{n:,} {noun}{'s' * int(n != 1)}" for noun, n in counts.items())

    classes = ", ".join(card.classes[:6]) + f" and {len(card.classes) - 6} more" * (
        len(card.classes) > 6
    )
    yield f"train     {size_of(data.train.objects)}: {classes}"
    if data.val:
        yield f"val       {size_of(data.val.objects)}" + ", held out of train" * data.held_out
    else:
        yield "val       none, so thresholds are chosen on training images"
    yield f"start     {origin}"
    yield f"recipe    {recipe.name}, on {hardware}"
    ground = f" at {card.resolution[1]:g} m" if card.resolution else ""
    yield f"images    {', '.join(card.bands)}{ground}; scale {card.scale:g}"
    yield f"batches   {feed.batch} crops of {feed.crop} px"
    kept_upright = f"; round: {', '.join(feed.round)}" * bool(feed.round)
    yield f"augment   rotation {feed.rotation}; mirror {feed.mirror}{kept_upright}"
    yield f"nms       {feed.nms:g}"
    length = f"{setup.steps:,} steps ({recipe.schedule.epochs:g} epochs)"
    yield f"length    {length if setup.steps else f'{setup.seconds / 60:g} minutes'}"
