"""aslant convert"""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aslant.cli import options
from aslant.cli.console import plural, printable, progress_bar
from aslant.errors import OptionError


def convert(
    data: options.Data,
    out: Annotated[
        Path, Argument(metavar="OUT", help="A new folder, or one file for labels alone.")
    ],
    to: Annotated[
        str | None,
        Option(
            help="dota, yolo, coco, cvat, label-studio, x-anylabeling, geojson, gpkg, shp, "
            "parquet or csv."
        ),
    ] = None,
    tile: Annotated[int | None, Option(help="Cut scenes into tiles of so many pixels.")] = None,
    overlap: Annotated[
        int | None, Option(help="Of tiles. [default: 200, or a quarter of a small tile]")
    ] = None,
    scales: Annotated[
        str | None, Option(metavar="0.5,1", help="Cut at each of these scales.")
    ] = None,
    image_format: Annotated[
        str | None, Option(help="Of tiles: tif, png or jpg. [default: tif]")
    ] = None,
    split: Annotated[str | None, Option(help="Convert only this split.")] = None,
    val: Annotated[
        float | None,
        Option(help="Without a val split, hold out this share. [default: 0.2 for yolo]"),
    ] = None,
    seed: Annotated[int, Option(help="For that split.")] = 0,
    format: options.LabelFormat = None,
    images: options.Images = None,
    class_field: options.ClassField = None,
    area: options.LabelledArea = None,
    heading: options.Heading = False,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
) -> None:
    """Write labels in another format, whole or cut into tiles."""
    from aslant import api

    try:
        factors = [float(scale) for scale in scales.split(",")] if scales else None
    except ValueError as error:
        raise OptionError(f"--scales takes numbers such as 0.5,1,1.5, not {scales!r}") from error
    with progress_bar("Cutting") as progress:
        written = api.convert(
            data,
            out,
            to,
            split=split,
            val=val,
            seed=seed,
            tile=tile,
            overlap=overlap,
            scales=factors,
            image_format=image_format,
            progress=progress,
            format=format,
            images=images,
            class_field=class_field,
            area=area,
            heading=heading,
            **options.reading_options(bands, nodata=nodata),
        )
    splits = Counter(image.split for image in written.images if image.split)
    shares = f" ({', '.join(f'{count:,} {split}' for split, count in splits.items())})" * bool(
        splits
    )
    count = plural(len(written.images), "tile" if tile else "image")
    print(f"{plural(len(written), 'object')} in {count}{shares} -> {printable(str(out))}")
