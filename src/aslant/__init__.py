"""Aslant finds oriented objects in aerial, satellite and industrial images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aslant.errors import AslantError, AslantWarning

if TYPE_CHECKING:
    from aslant import geometry
    from aslant.api import Detections, Model, convert, demo, evaluate, inspect, load, read_labels

__all__ = [
    "AslantError",
    "AslantWarning",
    "Detections",
    "Model",
    "convert",
    "demo",
    "evaluate",
    "geometry",
    "inspect",
    "load",
    "read_labels",
]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `import aslant` and `aslant --help` are instant."""
    if name == "geometry":
        return import_module("aslant.geometry")
    if name in __all__:
        return getattr(import_module("aslant.api"), name)
    raise AttributeError(f"module 'aslant' has no attribute {name!r}")
