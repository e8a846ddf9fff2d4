"""aslant compare"""

import textwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aslant.cli import options
from aslant.cli.console import say, stoppable, tell
from aslant.cli.running import imported, live_status


def compare(
    data: options.Data,
    variants: Annotated[
        list[str],
        Argument(metavar="VARIANT", help='A recipe and its changes, such as "fcos-csl bins=90".'),
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="A folder for the runs; finished ones are kept.")
    ],
    minutes: options.Minutes = None,
    epochs: options.Epochs = None,
    seeds: Annotated[int, Option(help="Runs of each variant.")] = 1,
    baseline_seeds: Annotated[int, Option(help="Runs of the first variant.")] = 3,
    split: Annotated[str | None, Option(help="To score on. [default: val]")] = None,
    start: Annotated[str, Option("--from", help="The start of every variant.")] = "scratch",
    settings: options.Settings = None,
    train_images: options.TrainImages = None,
    format: options.LabelFormat = None,
    images: options.Images = None,
    class_field: options.ClassField = None,
    area: options.LabelledArea = None,
    heading: options.Heading = False,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    device: options.Device = "auto",
) -> None:
    """Train variants on one budget, and print their figures side by side."""
    from aslant.training.recipe import parse_settings

    with stoppable(output.exists, "the same command continues the runs"), live_status() as watch:
        comparison = imported("compare")(
            data,
            output,
            variants,
            seeds=(max(baseline_seeds, seeds), seeds),
            split=split,
            settings=parse_settings(settings or ()),
            start=start,
            minutes=minutes,
            epochs=epochs,
            device=device,
            log=tell,
            watch=watch,
            train_images=train_images,
            format=format,
            images=images,
            class_field=class_field,
            area=area,
            heading=heading,
            **options.reading_options(bands, nodata=nodata),
        )
    notes = (
        f"{comparison.protocol}. Mean ± standard deviation over seeds. Angle errors are in "
        "degrees; near the wrap means within 10 of ±90. ms is for 1024 x 1024 px in float32."
    )
    for line in [*str(comparison).splitlines(), "", *textwrap.wrap(notes, 96)]:
        say(line)
