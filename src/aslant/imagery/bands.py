"""Which of an image's bands go to the model."""

from collections.abc import Sequence

from aslant.errors import ImageError
from aslant.imagery.source import Image

RGB = ("red", "green", "blue")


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
    if all(name in roles for name in wanted or RGB):
        return [roles.index(name) for name in wanted or RGB]
    data = [band for band, role in enumerate(roles) if role != "alpha"]
    if len(data) in (1, len(wanted)) or not wanted:
        return data
    example = ",".join(str(min(n, len(data))) for n in range(len(wanted), 0, -1))
    raise ImageError(
        f"{image}: has {len(data)} bands and does not say which are {', '.join(wanted)}; "
        f"choose them with --bands, such as --bands {example} or --bands 1"
    )
