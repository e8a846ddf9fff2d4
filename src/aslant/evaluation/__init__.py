"""Scoring predictions against labels by the DOTA devkit's rules, on exact IoU."""

from aslant.evaluation.scoring import ClassScores, Protocol, Scores
from aslant.evaluation.trial import Trial, score

__all__ = ["ClassScores", "Protocol", "Scores", "Trial", "score"]
