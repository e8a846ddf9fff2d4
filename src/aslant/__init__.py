"""Aslant finds oriented objects in aerial, satellite and industrial images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aslant.errors import AslantError, AslantWarning

if TYPE_CHECKING:
    from aslant import geometry
    from aslant.api import (
        Detections,
        Model,
        convert,
        demo,
        evaluate,
        inspect,
        load,
        read_labels,
        view,
    )
    from aslant.api.anchoring import anchors
    from aslant.api.comparing import compare
    from aslant.api.exporting import export_model
    from aslant.api.training import train
    from aslant.training.recipes import RECIPES

__all__ = [
    "RECIPES",
    "AslantError",
    "AslantWarning",
    "Detections",
    "Model",
    "anchors",
    "compare",
    "convert",
    "demo",
    "evaluate",
    "export_model",
    "geometry",
    "inspect",
    "load",
    "read_labels",
    "train",
    "view",
]
# These stay out of `aslant.api`, which must import quickly and without torch.
_HOMES = {
    "RECIPES": "aslant.training.recipes",
    "anchors": "aslant.api.anchoring",
    "compare": "aslant.api.comparing",
    "export_model": "aslant.api.exporting",
    "train": "aslant.api.training",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `import aslant` and `aslant --help` are instant."""
    if name == "geometry":
        return import_module("aslant.geometry")
    if name not in __all__:
        raise AttributeError(f"module 'aslant' has no attribute {name!r}")
    try:
        return getattr(import_module(_HOMES.get(name, "aslant.api")), name)
    except ModuleNotFoundError as error:
        if name not in _HOMES:
            raise
        job = name.removesuffix("_model")
        raise AslantError(f"{job} needs {error.name}; install Aslant's [train] extra") from error
