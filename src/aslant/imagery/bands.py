"""Which of an image's bands go to the model."""

from collections.abc import Sequence

from aslant.errors import ImageError
from aslant.imagery.source import Image

RGB = ("red", "green", "blue")


def name_bands(roles: Sequence[str], asked: Sequence[int] | None) -> tuple[str, ...]:
    """What a model calls the bands that it is trained on, so that `choose_bands` finds them."""
    known = (*RGB, "nir")
    names = [role if role in known else f"band {n}" for n, role in enumerate(roles, 1)]
    if asked is not None:
        return tuple(names[band - 1] for band in asked)
    data = [name for name, role in zip(names, roles, strict=True) if role != "alpha"]
    if "palette" in roles or (len(data) == 3 and set(data).isdisjoint(known)):
        return RGB
    if set(RGB) <= set(data):
        return (*RGB, *(name for name in data if name not in RGB))
    return ("gray",) if len(data) == 1 else tuple(data)


def choose_bands(
    image: Image, roles: Sequence[str], wanted: Sequence[str], asked: Sequence[int] | None
) -> list[int]:
    """Zero-based bands for a model that wants the named ones. One band stands in for all.

    `roles` says what each band of the image is; `asked` is the user's choice, counted from 1.
    With nothing wanted, the answer is RGB where the image says which those are, and else all.
    """
    if asked is not None:
        if missing := [band for band in asked if not 1 <= band <= len(roles)]:
            raise ImageError(f"{image}: has bands 1 to {len(roles)}, so no band {missing[0]}")
        if wanted and len(asked) not in (1, len(wanted)):
            raise ImageError(
                f"{image}: {len(asked)} bands were chosen, but the model takes "
                f"{len(wanted)} ({', '.join(wanted)}) or 1"
            )
        return [band - 1 for band in asked]
    data = [band for band, role in enumerate(roles) if role != "alpha"]
    named = {f"band {band + 1}": band for band in data}
    named |= {role: roles.index(role) for role in roles}
    if all(name in named for name in wanted or RGB):
        return [named[name] for name in wanted or RGB]
    if len(data) in (1, len(wanted)) or not wanted:
        return data
    example = ",".join(str(min(n, len(data))) for n in range(len(wanted), 0, -1))
    raise ImageError(
        f"{image}: has {len(data)} bands and does not say which are {', '.join(wanted)}; "
        f"choose them with --bands, such as --bands {example} or --bands 1"
    )
