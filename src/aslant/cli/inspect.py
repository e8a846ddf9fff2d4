"""aslant inspect"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from aslant.cli import options
from aslant.cli.console import plural, printable

if TYPE_CHECKING:
    from aslant.labels.summary import Summary

_PROBLEMS_SHOWN, _BAR = 10, 40


def inspect(
    data: options.Data,
    sheet: Annotated[
        Path | None, Option(help="Draw labelled samples into this .png or .jpg.")
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="List every problem, not ten of a kind.")
    ] = False,
    as_json: options.AsJson = False,
    format: options.LabelFormat = None,
    images: options.Images = None,
    class_field: options.ClassField = None,
    area: options.LabelledArea = None,
    heading: options.Heading = False,
) -> None:
    """Count and check a set of labels."""
    from aslant import api

    summary = api.inspect(
        data,
        sheet,
        format=format,
        images=images,
        class_field=class_field,
        area=area,
        heading=heading,
    )
    if as_json:
        print(json.dumps(summary.to_dict(), indent=2))
        return
    print("\n".join(map(printable, [*_figures(summary), *_problems(summary, everything)])))
    print(
        f"\nSamples: {printable(str(sheet))}"
        if sheet
        else "\nTo see samples, add --sheet samples.png"
    )


def _figures(summary: "Summary") -> Iterator[str]:
    images = sum(summary.images.values())
    objects = sum(sum(counts.values()) for counts in summary.classes.values())
    yield (
        f"{summary.format}: {plural(objects, 'object')} ({summary.difficult:,} difficult, "
        f"{summary.with_heading:,} with a heading) in {plural(images, 'image')} "
        f"({summary.backgrounds:,} without objects)"
    )
    rows = [("images", summary.images), *summary.classes.items()]
    yield from _table(
        list(summary.images), [(name, [f"{n:,}" for n in row.values()]) for name, row in rows]
    )
    spreads = [(name, [f"{value:,.1f}" for value in row]) for name, row in summary.spreads.items()]
    yield from _table(["least", "5%", "median", "95%", "most"], spreads)
    yield from ("", "Angle of the long side, in degrees clockwise")
    for angle, count in summary.angles.items():
        yield f"{angle:5}{count:9,}  {'#' * round(_BAR * count / max(1, *summary.angles.values()))}"


def _table(header: Sequence[str], rows: Sequence[tuple[str, list[str]]]) -> Iterator[str]:
    width = max((len(name) for name, _ in rows), default=0)
    yield ""
    for name, cells in [("", header), *rows]:
        yield f"{name:{width}}" + "".join(f"{cell:>10}" for cell in cells)


def _problems(summary: "Summary", everything: bool) -> Iterator[str]:
    from aslant.labels.problems import by_kind

    if not summary.problems:
        yield from ("", "No problems found.")
    for kind, problems in by_kind(summary.problems).items():
        shown = problems if everything else problems[:_PROBLEMS_SHOWN]
        yield from (
            "",
            f"{kind.capitalize()}: {len(problems):,}",
            *(f"  {problem}" for problem in shown),
        )
        if len(shown) < len(problems):
            yield f"  and {len(problems) - len(shown):,} more (--all lists them)"
