"""Which labelled images a run learns from, and which it is checked on."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from aslant.api.labelling import LabelOptions, open_dataset
from aslant.card import Card
from aslant.errors import ImageError, LabelError, OptionError, warn
from aslant.evaluation import Protocol, Scores
from aslant.files import PathLike
from aslant.geometry import quad_areas
from aslant.imagery import ReadOptions
from aslant.labels.checks import NO_AREA, warn_before_use
from aslant.labels.dataset import Dataset
from aslant.labels.pairing import require_found, split_named
from aslant.labels.splitting import VAL_SHARE, with_val_split
from aslant.objects import Objects

_HELD_OUT = 0.1, 12  # a share, in several stretches so that it is like the rest
_IMAGES_TO_CHECK = 200  # of the training images, where there are no others
_PIXEL_OPTIONS = ("bands", "nodata")


@dataclass(frozen=True)
class TrainingData:
    train: Dataset  # its classes are the model's
    val: Dataset | None
    held_out: bool  # whether val was taken from train
    options: Mapping[str, Any]

    @staticmethod
    def read(
        data: PathLike | Objects, asked: Mapping[str, Any], stored: Mapping[str, Any] = {}
    ) -> "TrainingData":
        """Options that are `asked` for go before those `stored` with a run."""
        options = {**stored, **{k: v for k, v in asked.items() if v is not None and v is not False}}
        for name in options.keys() - {
            "splits",
            "train_images",
            *_PIXEL_OPTIONS,
            *LabelOptions.__annotations__,
        }:
            raise OptionError(f"unknown option {name!r}; a recipe's settings go in `settings`")
        if isinstance(data, Objects):
            dataset = Dataset(Path("labels"), "objects", data)
        else:
            given = {k: v for k, v in options.items() if k in LabelOptions.__annotations__}
            dataset = open_dataset(data, cast(LabelOptions, given))
        named = options.get("splits", ["train"])
        named = named.split(",") if isinstance(named, str) else named
        splits = [split_named(name) or name for name in named]
        if "test" in splits:
            raise OptionError("a split named test is kept out of training; rename it to use it")
        for split in set(splits) - {"train"}:
            dataset.only(split)  # says so if there is none
        unsplit, dataset = dataset.splits == [""], _within(dataset, "train", "val", "")
        if not {"train", "", *splits} & set(dataset.splits):
            raise LabelError(f"{dataset.path}: has no split to train on; see --splits")
        require_found(dataset.objects.images)
        dataset = dataset.measured(georeference=True)
        for problem in dataset.problems:
            if problem.kind == "unreadable image":
                raise ImageError(str(problem))
        warn_before_use(dataset)
        _usable(dataset)

        held_out = "val" not in dataset.splits
        if held_out:  # of data without splits, the part that `evaluate --split val` scores
            share, stretches = (VAL_SHARE, 1) if unsplit else _HELD_OUT
            dataset = with_val_split(dataset, share, stretches=stretches)
            dataset = replace(dataset, manifest=None)  # whose scenes know nothing of this split
        train = _within(dataset, *splits, *[""] * ("train" in splits))
        val = None if "val" in splits else _within(dataset, "val")
        if val and _labelled_classes(val).isdisjoint(_labelled_classes(train)):
            warn(f"{dataset.path}: has no objects to validate on, so there will be no validation")
            train, val = dataset if held_out else train, None
        if (most := options.get("train_images")) is not None:
            if most < 1:
                raise OptionError(f"--train-images must be 1 or more, not {most}")
            drawn = np.random.default_rng(0).permutation(len(train.objects.images)) < most
            train = replace(train, objects=train.objects.of_images(drawn))
        return TrainingData(_with_used_classes(train), val, held_out, options)

    @property
    def checked(self) -> Dataset:
        """What thresholds are chosen on and exports checked on."""
        if self.val:
            return self.val
        objects = self.train.objects
        labelled = np.unique(objects.image_ids[~objects.difficult])
        sample = labelled[:: len(labelled) // _IMAGES_TO_CHECK + 1]
        objects = objects.of_images(np.isin(range(len(objects.images)), sample))
        return replace(self.train, objects=objects, manifest=None)

    @property
    def checked_on(self) -> str:
        kind = "training" if not self.val else "held-out" if self.held_out else "val"
        return f"{len(self.checked.objects.images):,} {kind} images"

    @property
    def checked_pixels(self) -> float:
        images = self.checked.objects.images
        return sum(i.width * i.height if i.area is None else i.area.area for i in images)

    @property
    def detecting(self) -> dict[str, Any]:
        """The options that `Model.detect` needs to read the same pixels."""
        return {name: self.options[name] for name in _PIXEL_OPTIONS if name in self.options}

    def pixel_options(self, card: Card) -> ReadOptions:
        return ReadOptions(card.bands, **self.detecting)

    @property
    def stored_options(self) -> dict[str, Any]:
        """Those that JSON can hold. An area given as shapes must be given again to resume."""
        paths = {
            k: str(Path(v).absolute())
            for k, v in self.options.items()
            if isinstance(v, os.PathLike)
        }
        plain = str, int, float, list, tuple
        return {k: v for k, v in self.options.items() if isinstance(v, plain)} | paths

    @cached_property
    def fingerprint(self) -> str:
        objects = self.train.objects
        names = repr([objects.classes, [image.name for image in objects.images]]).encode()
        columns = objects.corners.round(2), objects.labels.astype("<i8"), objects.difficulty
        return hashlib.sha256(names + b"".join(map(np.ndarray.tobytes, columns))).hexdigest()[:16]


def protocol_for(card: Card) -> Protocol:
    return Protocol(task=2 if card.design.upright else 1)


def in_words(scores: Scores) -> str:
    return (
        f"AP50 {100 * scores.ap50:.1f}  AP75 {100 * scores.ap75:.1f}  AP50:95 {100 * scores.ap:.1f}"
    )


def _within(dataset: Dataset, *splits: str) -> Dataset:
    wanted = [image.split in splits for image in dataset.objects.images]
    return replace(dataset, objects=dataset.objects.of_images(wanted))


def _labelled_classes(dataset: Dataset) -> set[str]:
    return set(dataset.objects[~dataset.objects.difficult].counts())


def _usable(dataset: Dataset) -> Objects:
    objects = dataset.objects
    sound = np.abs(quad_areas(objects.corners)) >= NO_AREA
    sound &= ((objects.centres >= 0) & (objects.centres <= objects.image_sizes)).all(1)
    if not (usable := sound & ~objects.difficult).any():
        cause = (
            "all are difficult, outside their image or without area"
            if len(objects)
            else "no objects"
        )
        raise LabelError(f"{dataset.path}: has no labels to train on: {cause}")
    return objects[usable]


def _with_used_classes(dataset: Dataset) -> Dataset:
    """A class with nothing to learn from is left out; its objects stay, to be ignored."""
    objects, used = dataset.objects, np.unique(_usable(dataset).labels)
    kept = replace(
        objects.with_cut_marked(~np.isin(objects.labels, used)),
        labels=np.searchsorted(used, objects.labels) % len(used),
        classes=tuple(objects.classes[number] for number in used),
    )
    return replace(dataset, objects=kept)
