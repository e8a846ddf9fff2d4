"""The public calls."""

from aslant.api.demonstration import demo
from aslant.api.detections import Detections
from aslant.api.evaluating import evaluate
from aslant.api.labelling import convert, inspect, read_labels
from aslant.api.model import Model, load
from aslant.api.viewing import view

__all__ = [
    "Detections",
    "Model",
    "convert",
    "demo",
    "evaluate",
    "inspect",
    "load",
    "read_labels",
    "view",
]
