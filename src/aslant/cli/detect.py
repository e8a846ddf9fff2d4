"""aslant detect"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from aslant.cli import options
from aslant.cli.console import plural, print_counts, printable, progress_bar, tell


def detect(
    inputs: Annotated[list[Path], Argument(metavar="INPUT", help="Images, or folders of them.")],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="A .gpkg, .geojson, .parquet, .csv or .txt file, or see --format.",
        ),
    ],
    model: Annotated[str, Option("--model", "-m", help=options.MODEL_HELP)] = "aerial",
    score: Annotated[
        float | None, Option(help="Lowest score. [default: the model's; 0.005 for task1 and task2]")
    ] = None,
    format: Annotated[
        str | None,
        Option(
            help="geojson, gpkg, shp, parquet, csv, dota, task1, task2, yolo, coco, cvat, "
            "label-studio or x-anylabeling. [default: by suffix]"
        ),
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B", help="Report only these classes.")
    ] = None,
    area: Annotated[
        Path | None, Option(metavar="POLYGONS", help="Search only here, and count per polygon.")
    ] = None,
    exclude: Annotated[Path | None, Option(metavar="POLYGONS", help="Report nothing here.")] = None,
    mosaic: Annotated[bool, Option("--mosaic", help="Treat adjacent files as one scene.")] = False,
    preview: Annotated[
        Path | None, Option(help="Also draw a .png or .jpg; a folder for several images.")
    ] = None,
    crops: Annotated[
        Path | None, Option(metavar="DIR", help="Also cut each object out, front up.")
    ] = None,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    scale: options.Scale = None,
    window: options.Window = None,
    overlap: options.Overlap = None,
    device: options.Device = "auto",
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    journal: Annotated[
        Path | None,
        Option(metavar="FILE", help="Keep finished scenes here. [default: beside the output]"),
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Search finished scenes again.")] = False,
) -> None:
    """Find objects in images and write them to a file."""
    from aslant.api import load
    from aslant.api.outputs import Outputs

    paths = Outputs(output, format, preview, crops, with_counts=area is not None).paths
    chosen = options.reading_options(
        bands, nodata=nodata, scale=scale, window=window, overlap=overlap
    )
    with progress_bar("Detecting") as progress:
        found = load(model, device).detect(
            inputs,
            output=output,
            format=format,
            preview=preview,
            crops=crops,
            score=score,
            classes=[name.strip() for group in classes or () for name in group.split(",")],
            area=area,
            exclude=exclude,
            mosaic=mosaic,
            cluster=cluster,
            journal=journal,
            fresh=fresh,
            progress=progress,
            **chosen,
        )
    written = printable(", ".join(map(str, paths)))
    print(f"{plural(len(found), 'object')} in {plural(len(found.images), 'image')} -> {written}")
    print_counts(found.counts())
    if found.failures:
        tell(f"error: {plural(len(found.failures), 'image')} could not be read; see above")
        raise Exit(1)
