"""Frozen settings that check themselves against their annotations."""

import dataclasses
import math
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from aslant.errors import OptionError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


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


@cache
def _hints(owner: type) -> dict[str, Any]:
    return get_type_hints(owner, include_extras=True)


def _conform(name: str, hint: Any, value: Any) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        value, (low, high) = _conform(name, parts[0], value), parts[1]
        if not low <= value <= high:
            limits = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
            raise OptionError(f"{name} must be {limits}, not {value}")
        return value
    if origin is Literal:
        if value not in parts:
            raise OptionError(f"unknown {name} {value!r}; choose from {', '.join(map(str, parts))}")
        return value
    if origin is tuple:
        values = value if isinstance(value, list | tuple) else [value]
        hints = [parts[0]] * len(values) if parts[-1] is Ellipsis else parts
        if len(hints) != len(values):
            raise OptionError(f"{name} needs {len(hints)} values, not {value!r}")
        return tuple(_conform(name, *pair) for pair in zip(hints, values, strict=True))
    if dataclasses.is_dataclass(hint):
        return value if isinstance(value, hint) else hint(**value)  # type: ignore[arg-type,operator]
    if type(value) is not hint and not (hint is float and isinstance(value, int | float)):
        raise OptionError(f"{name} must be {_KINDS[hint]}, not {value!r}")
    return hint(value)
