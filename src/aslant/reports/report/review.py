"""All that a report knows of one model."""

import math
from dataclasses import dataclass

from aslant.evaluation import Protocol, Trial
from aslant.evaluation.mistakes import Mistakes
from aslant.evaluation.thresholds import best_thresholds
from aslant.evaluation.weak_angles import AngleResults, WeakRange
from aslant.imagery import ReadOptions
from aslant.reports.report.history import History
from aslant.reports.report.repair import Repair


@dataclass(frozen=True)
class Entry:
    trial: Trial
    reading: ReadOptions | None = None  # how its images were read; by default as RGB
    history: History = ()
    repair: Repair | None = None  # None for what Aslant cannot fine-tune


class Review:
    def __init__(self, entry: Entry, protocol: Protocol) -> None:
        self.entry, self.name = entry, entry.trial.name
        self.scores = entry.trial.scores(protocol)
        self.thresholds = best_thresholds(entry.trial, protocol.upright)
        matches = entry.trial.matches(protocol.upright)
        self.mistakes = Mistakes(matches, list(self.thresholds.values()))
        self.angles = None if protocol.upright else AngleResults(self.mistakes)
        self.weak_ranges = self.angles.weak_ranges() if self.angles else []
        self.command = (
            entry.repair.command(self.weak_ranges) if entry.repair and self.weak_ranges else None
        )

    def at_threshold(self, name: str) -> tuple[float | None, float]:
        """A class's precision, if anything is reported, and its recall."""
        label, counts = self.mistakes.truth.classes.index(name), self.mistakes.confusion
        hits, reported = counts[label, label], counts[:, label].sum()
        return hits / reported if reported else None, hits / counts[label].sum()

    @property
    def findings(self) -> list[str]:
        """What there is to say about its angles, a sentence each."""
        if self.angles is None:
            return []
        if not self.angles.enough:
            return ["Too few elongated labels, or in too few places, to tell if any angle is weak."]
        return [*map(_sentence, self.weak_ranges)] or ["No range of angles is markedly weak."]

    @property
    def advice(self) -> list[str]:
        """The findings and the command, as lines for a terminal."""
        lines = [f"{self.name}: {finding}" for finding in self.findings]
        return lines + (["To fine-tune on those angles:", f"  {self.command}"] * bool(self.command))


def _sentence(weak: WeakRange) -> str:
    wraps = ", through 90" if weak.low > weak.high else ""
    recall, error = weak.recall, weak.angle_error
    figures = [
        f"recall at IoU 0.75 is {recall.inside:.0%} against {recall.elsewhere:.0%} elsewhere",
        f"angle error is {error.inside:.1f} against {error.elsewhere:.1f} degrees",
    ]
    known = [
        text for text, pair in zip(figures, (recall, error), strict=True) if math.isfinite(pair[0])
    ]
    place = f"Weak from {weak.low} to {weak.high} degrees{wraps} ({weak.labels:,} labels)"
    return f"{place}: {'; '.join(known)}." if known else f"{place}."
