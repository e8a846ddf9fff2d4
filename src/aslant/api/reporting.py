"""Joins what `evaluate` knows of each model to the report."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from aslant.api.model import Model
from aslant.detection.model_files import BUNDLED
from aslant.evaluation import Protocol, Trial
from aslant.files import PathLike, check_targets
from aslant.imagery import ReadOptions
from aslant.reports.report import Entry, Repair, Review, check_report_name, write_report
from aslant.training.metrics import read_history


def check_report(path: Path, inputs: Sequence[Path]) -> None:
    check_report_name(path)
    check_targets([path], inputs)


def report_on(
    path: Path,
    trials: Sequence[Trial],
    models: Sequence[Model],
    protocol: Protocol,
    data: PathLike,
    label_options: Mapping[str, Any],
    detect_options: Mapping[str, Any],
) -> list[Review]:
    """The first of the trials are those of `models`; the rest are of predictions in files."""
    pixels = {name: detect_options.get(name) for name in ("bands", "nodata")}
    entries = []
    for trial, model in zip_longest(trials, models):
        if model is None:
            entries.append(Entry(trial, ReadOptions((), **pixels)))
            continue
        in_run = model.path.stem == "model"
        history = read_history(model.path.with_name("metrics.jsonl")) if in_run else ()
        start = _starting_point(model.path, in_run)
        repair = Repair(data, start, {**label_options, **pixels}) if start else None
        entries.append(Entry(trial, ReadOptions(model.card.bands, **pixels), history, repair))
    return write_report(path, entries, protocol)


def _starting_point(file: Path, in_run: bool) -> PathLike | None:
    """What `train --from` takes for the model in `file`; None if it has no weights to train."""
    weights = file.with_suffix(".safetensors")
    if file.parent.parent == BUNDLED:
        return file.parent.name
    if not weights.is_file():
        return None
    return file.parent if in_run else weights
