"""aslant view"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aslant.cli import options
from aslant.cli.console import tell


def view(
    source: Annotated[
        Path, Argument(metavar="INPUT", help="An image, or a folder with or without labels.")
    ],
    detections: Annotated[
        Path | None,
        Argument(metavar="DETECTIONS", help="Any tool's results. Without them, the model runs."),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(help="Colour hits, misses and false alarms by these. [default: any in INPUT]"),
    ] = None,
    model: Annotated[
        str | None, Option("--model", "-m", help=f"{options.MODEL_HELP} [default: aerial]")
    ] = None,
    score: Annotated[
        float | None, Option(help="Where the slider starts. [default: the model's thresholds]")
    ] = None,
    port: Annotated[
        int, Option(help="To listen on. [default: a free one]", show_default=False)
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page, or only print its address.")] = True,
    format: options.LabelFormat = None,
    class_field: options.ClassField = None,
    area: options.LabelledArea = None,
    heading: options.Heading = False,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    scale: options.Scale = None,
    device: options.Device = "auto",
) -> None:
    """Look at images and their objects in a browser."""
    from aslant import api

    runs_model = model is not None or detections is None
    viewer = api.view(
        source,
        detections,
        labels=labels,
        model=api.load(model or "aerial", device) if runs_model else None,
        score=score,
        format=format,
        class_field=class_field,
        area=area,
        heading=heading,
        port=port,
        browser=browser,
        **options.reading_options(bands, nodata=nodata, scale=scale),
    )
    print(viewer.url, flush=True)
    tell("Open that address in a browser on this machine. Ctrl+C stops the viewer.")
    viewer.wait()
