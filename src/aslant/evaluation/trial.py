"""Predictions beside the labels that they answer to."""

from dataclasses import dataclass, field, replace

from aslant.evaluation.matching import Matches
from aslant.evaluation.scoring import Protocol, Scores, score_matches
from aslant.objects import Objects


@dataclass(frozen=True)
class Trial:
    name: str  # of the model, or of the files that hold the predictions
    found: Objects
    truth: Objects
    notes: tuple[str, ...] = ()  # what a reader of its scores must know, beyond the protocol
    _matches: dict[bool, Matches] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def matches(self, upright: bool) -> Matches:
        """Worked out once, so that scores, thresholds and a report share the work and warnings."""
        if upright not in self._matches:
            self._matches[upright] = Matches.of(self.found, self.truth, upright, self.name)
        return self._matches[upright]

    def scores(self, protocol: Protocol) -> Scores:
        scores = score_matches(self.matches(protocol.upright), protocol)
        return replace(scores, protocol="; ".join([scores.protocol, *self.notes]))


def score(found: Objects, truth: Objects, protocol: Protocol, origin: str) -> Scores:
    """Scores predictions, which messages call `origin`, against labels."""
    return Trial(origin, found, truth).scores(protocol)
