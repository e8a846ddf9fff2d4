"""Puts the page together."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from aslant.arrays import Ints
from aslant.errors import OutputError
from aslant.evaluation import Protocol
from aslant.evaluation.thresholds import ENOUGH_LABELS
from aslant.files import atomic
from aslant.imagery import ReadOptions
from aslant.reports.report import plots
from aslant.reports.report.circle import Circle
from aslant.reports.report.gallery import galleries
from aslant.reports.report.review import Entry, Review

_MOST_CLASSES = 40  # with a curve, and a row in the confusion matrix; the table has all


class Confusion(NamedTuple):
    classes: list[str]
    counts: Ints  # with one more row and column, for "nothing"
    totals: Ints  # of each row, with any columns that are not shown


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"{path}: a report's name must end in .html")
    if path.is_dir():
        raise OutputError(f"{path}: is a folder")


def write_report(path: Path, entries: Sequence[Entry], protocol: Protocol) -> list[Review]:
    """The entries have the same labels, and stand side by side."""
    reviews = [Review(entry, protocol) for entry in entries]
    scored = reviews[0].scores.classes
    classes = sorted(scored, key=lambda name: -scored[name].labels)
    page = _template().render(
        version=version("aslant"),
        reviews=reviews,
        oriented=not protocol.upright,
        classes=classes,
        enough_labels=ENOUGH_LABELS,
        precision_charts=plots.precision_charts(reviews, classes[:_MOST_CLASSES]),
        angle_charts=plots.angle_charts(reviews),
        training_charts=plots.training_charts(reviews),
        circles=[Circle(review) for review in reviews if review.angles],
        confusions=[_confusion(review) for review in reviews],
        galleries=[galleries(r.mistakes, r.entry.reading or ReadOptions()) for r in reviews],
    )
    with atomic(path) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")  # a file's name need not be Unicode
    return reviews


def _confusion(review: Review) -> Confusion:
    counts = review.mistakes.confusion
    totals = counts.sum(1)
    order = np.argsort(-totals[:-1], stable=True)
    shown = order[(totals + counts.sum(0))[order] > 0][:_MOST_CLASSES]
    rows = np.append(shown, -1)
    names = [review.mistakes.truth.classes[label] for label in shown]
    return Confusion(names, counts[np.ix_(rows, rows)], totals[rows])


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template("page.html")
