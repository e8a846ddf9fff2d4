"""The public calls."""

from aslant.api.demonstration import demo
from aslant.api.detections import Detections
from aslant.api.evaluating import evaluate
from aslant.api.model import Model, load

__all__ = ["Detections", "Model", "demo", "evaluate", "load"]
