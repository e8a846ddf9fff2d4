"""Frozen settings that check themselves against their annotations."""

import dataclasses
import math
import reprlib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from aslant.errors import OptionError

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    dict: "a table",
}
_short = reprlib.repr  # a file may hold a value of any length or depth
MOST_TEXT = 4_000_000  # characters of a model card, or of a file of settings
# What parsing a file and filling settings from it can raise.
UNREADABLE = AttributeError, KeyError, RecursionError, TypeError, ValueError


class Within(NamedTuple):
    low: float
    high: float = math.inf


Share = Annotated[float, Within(0, 1)]
Weight = Annotated[float, Within(0, 1000)]


@dataclasses.dataclass(frozen=True)
class Checked:
    """Lists become tuples and whole numbers floats, so that JSON and TOML can fill the fields."""

    def __post_init__(self) -> None:
        for name, hint in _hints(type(self)).items():  # type: ignore[arg-type]
            object.__setattr__(self, name, _conform(name, hint, getattr(self, name)))


def settings_text(path: Path) -> str:
    with path.open(encoding="utf-8-sig") as file:
        if len(text := file.read(MOST_TEXT + 1)) > MOST_TEXT:
            raise ValueError(f"it has over {MOST_TEXT:,} characters")
    return text


@cache
def _hints(owner: type) -> dict[str, Any]:
    return get_type_hints(owner, include_extras=True)


def _conform(name: str, hint: Any, value: Any) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        value, (low, high) = _conform(name, parts[0], value), parts[1]
        if not low <= value <= high or value == math.inf:
            limits = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
            raise OptionError(f"{name} must be {limits}, not {_short(value)}")
        return value
    if origin is Literal:
        if value not in parts:
            choices = ", ".join(map(str, parts))
            raise OptionError(f"unknown {name} {_short(value)}; choose from {choices}")
        return value
    if origin is tuple:
        values = value if isinstance(value, list | tuple) else [value]
        hints = [parts[0]] * len(values) if parts[-1] is Ellipsis else parts
        if len(hints) != len(values):
            raise OptionError(f"{name} needs {len(hints)} values, not {_short(value)}")
        return tuple(_conform(name, *pair) for pair in zip(hints, values, strict=True))
    if dataclasses.is_dataclass(hint):
        return value if isinstance(value, hint) else hint(**value)  # type: ignore[arg-type,operator]
    if origin is dict and isinstance(value, dict):
        return value
    kinds = (int, float) if hint is float else origin or hint
    if not isinstance(value, kinds) or (isinstance(value, bool) and hint is int):
        raise OptionError(f"{name} must be {_KINDS[origin or hint]}, not {_short(value)}")
    try:
        return hint(value)
    except OverflowError:
        raise OptionError(f"{name} is too large") from None
