"""Several variants trained on one budget, and their figures side by side."""

import json
import shlex
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aslant.api.deploying import time_graph
from aslant.api.evaluating import chosen_split, try_model
from aslant.api.labelling import LabelOptions
from aslant.api.model import load
from aslant.api.training import train
from aslant.api.training_data import TrainingData
from aslant.errors import OptionError
from aslant.evaluation import Protocol
from aslant.export.graph import to_onnx
from aslant.files import PathLike, as_file_name, atomic
from aslant.models.outline import weight_count
from aslant.models.storage import load_detector
from aslant.objects import Objects
from aslant.training.loop import Status
from aslant.training.recipe import Recipe, parse_settings
from aslant.training.recipes import find_recipe
from aslant.training.run import Run

# Each figure's heading, and the factor that it is printed with.
_FIGURES = {
    "ap50": ("AP50", 100),
    "ap75": ("AP75", 100),
    "angle_error": ("Angle error", 1),
    "wrap_angle_error": ("Near the wrap", 1),
}


@dataclass(frozen=True)
class Variant:
    name: str
    runs: list[dict[str, Any]]  # the scores of each seed, as `evaluate --json` gives them
    parameters: int
    milliseconds: float | None

    def spread(self, figure: str) -> tuple[float, float | None] | None:
        """The mean over seeds and the standard deviation; None for what was not measured."""
        values = [run[figure] for run in self.runs if run[figure] is not None]
        if not values:
            return None
        return statistics.mean(values), statistics.stdev(values) if len(values) > 1 else None


@dataclass(frozen=True)
class Comparison:
    variants: list[Variant]
    protocol: str

    def __str__(self) -> str:
        """A table, which is also Markdown."""
        headings = [heading for heading, _ in _FIGURES.values()]
        rows = [["Variant", "Seeds", *headings, "Parameters", "ms"]]
        for variant in self.variants:
            figures = [_cell(variant.spread(name), by) for name, (_, by) in _FIGURES.items()]
            latency = "-" if variant.milliseconds is None else f"{variant.milliseconds:.1f}"
            size = f"{variant.parameters / 1e6:.2f} M"
            rows.append([variant.name, str(len(variant.runs)), *figures, size, latency])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cell(spread: tuple[float, float | None] | None, factor: float) -> str:
    if spread is None:
        return "-"
    return " ± ".join(f"{factor * value:.1f}" for value in spread if value is not None)


def compare(
    data: PathLike | Objects,
    out: PathLike,
    variants: Sequence[str],
    *,
    seeds: int | tuple[int, int] = 1,
    split: str | None = None,
    settings: Mapping[str, Any] | None = None,
    start: PathLike = "scratch",
    minutes: float | None = None,
    epochs: float | None = None,
    timed: bool = True,
    device: str = "auto",
    log: Callable[[str], None] = lambda _: None,
    watch: Callable[[Status], None] | None = None,
    **reading: Any,
) -> Comparison:
    """Trains each variant into a folder under `out`, unless it is there, and scores them all.

    A variant is a recipe and its changes, such as "fcos-csl bins=90"; `settings` go to all.
    `seeds` is a number of runs, or one for the first variant and one for the others.
    """
    first, others = (seeds, seeds) if isinstance(seeds, int) else seeds
    if not variants or min(first, others) < 1 or (minutes is None and epochs is None):
        raise OptionError("a comparison needs variants, a seed, and --minutes or --epochs")
    recipes = [_recipe(variant, settings or {}) for variant in variants]
    # An upright box can only be judged as one, so then all are.
    protocol = Protocol(task=2 if any(recipe.design.upright for recipe in recipes) else 1)
    loaded = TrainingData.read(data, reading)
    if split and not isinstance(data, Objects):
        labelling = {k: v for k, v in loaded.options.items() if k in LabelOptions.__annotations__}
        scored = chosen_split(data, labelling, split).measured()  # type: ignore[arg-type]
    elif loaded.val and not split:
        scored = loaded.val
    else:
        raise OptionError("a comparison is scored on val, or on a --split of labels on disk")

    shared: dict[str, Any] = {"minutes": minutes, "epochs": epochs, "start": start, **reading}
    shared |= {"device": device, "watch": watch, "export": False, "report": False}
    rows = []
    for number, (name, recipe) in enumerate(zip(variants, recipes, strict=True)):
        runs = []
        for seed in range(others if number else first):
            log(f"{name}, seed {seed}")
            run = Run(Path(out) / as_file_name(name) / f"seed{seed}")
            train(data, run.folder, recipe=recipe, seed=seed, resume=run.begun, **shared)
            trial = try_model(load(run.weights, device), scored, **loaded.detecting)
            runs.append(trial.scores(protocol).to_dict())
        rows.append(Variant(name, runs, *_cost(run, timed)))
    comparison = Comparison(rows, runs[0]["protocol"])
    with atomic(Path(out) / "comparison.json") as draft:
        draft.write_text(json.dumps([vars(row) for row in rows], indent=1), "utf-8")
    return comparison


def _recipe(variant: str, settings: Mapping[str, Any]) -> Recipe:
    try:
        words = shlex.split(variant)
    except ValueError as error:
        raise OptionError(f"the variant {variant!r} cannot be read: {error}") from error
    name = words.pop(0) if words and "=" not in words[0] else "default"
    return find_recipe(name).changed(**{**settings, **parse_settings(words)})


def _cost(run: Run, timed: bool) -> tuple[int, float | None]:
    detector = load_detector(run.weights)
    return weight_count(detector), time_graph(to_onnx(detector)) if timed else None
