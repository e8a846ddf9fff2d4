"""The command that fine-tunes a model on its weak angles."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aslant.evaluation.weak_angles import WeakRange
from aslant.files import PathLike


@dataclass(frozen=True)
class Repair:
    data: PathLike
    model: PathLike  # as `--from` takes it: a bundled name, a run folder or a .safetensors file
    options: Mapping[str, Any] = field(default_factory=dict)  # as keywords: {"class_field": "kind"}

    def command(self, ranges: Sequence[WeakRange]) -> str:
        model = Path(self.model)
        model = model.resolve() if model.name in ("", "..") else model
        out = model.with_name(f"{model.name.removesuffix('.safetensors')}-repaired")
        words = ["aslant", "train", _path(self.data), "-o", _path(out), "--from", _path(self.model)]
        words += [f"--focus={weak.low}:{weak.high}" for weak in ranges]
        for name, value in self.options.items():
            flag = f"--{name.replace('_', '-')}"
            if value is not None and value is not False:
                words.append(flag if value is True else f"{flag}={_text(name, value)}")
        return shlex.join(words)


def _path(path: PathLike) -> str:
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def _text(name: str, value: Any) -> str:
    if isinstance(value, str | os.PathLike | int | float):
        return str(value)
    if name == "bands":
        return ",".join(map(str, value))
    return "FILE"  # polygons in memory, which the user has to save first
