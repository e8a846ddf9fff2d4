"""Predictions beside the labels that they answer to."""

from dataclasses import dataclass, replace

from aslant.evaluation.scoring import Protocol, Scores, score
from aslant.objects import Objects


@dataclass(frozen=True)
class Trial:
    name: str  # of the model, or of the files that hold the predictions
    found: Objects
    truth: Objects
    notes: tuple[str, ...] = ()  # what a reader of its scores must know, beyond the protocol

    def scores(self, protocol: Protocol) -> Scores:
        scores = score(self.found, self.truth, protocol, self.name)
        return replace(scores, protocol="; ".join([scores.protocol, *self.notes]))
