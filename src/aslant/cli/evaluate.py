"""aslant evaluate"""

import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from aslant.cli import options
from aslant.cli.console import plural, printable, progress_bar

if TYPE_CHECKING:
    from aslant.evaluation import ClassScores, Scores


def evaluate(
    data: options.Data,
    model: Annotated[str | None, Option("--model", "-m", help=options.MODEL_HELP)] = None,
    predictions: Annotated[
        Path | None, Option(help="Task 1 or Task 2 files, or any label format with scores.")
    ] = None,
    split: Annotated[str | None, Option(help="[default: the first of val, test and train]")] = None,
    task: Annotated[int, Option(help="1 for oriented boxes, 2 for upright ones.")] = 1,
    eleven_points: Annotated[
        bool, Option("--11-point", help="11-point AP, as the DOTA server reports.")
    ] = False,
    tiles: Annotated[
        Path | None, Option(help="The output of convert --tile that the predictions are on.")
    ] = None,
    as_json: options.AsJson = False,
    format: options.LabelFormat = None,
    images: options.Images = None,
    class_field: options.ClassField = None,
    area: options.LabelledArea = None,
    heading: options.Heading = False,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    scale: options.Scale = None,
    window: options.Window = None,
    overlap: options.Overlap = None,
    device: options.Device = "auto",
) -> None:
    """Score a model, or any tool's predictions, against labels."""
    from aslant import api

    chosen = options.reading_options(
        bands, nodata=nodata, scale=scale, window=window, overlap=overlap
    )
    with progress_bar("Detecting") as progress:
        scores = api.evaluate(
            data,
            api.load(model, device) if model else None,
            predictions=predictions,
            split=split,
            task=task,
            eleven_points=eleven_points,
            tiles=tiles,
            format=format,
            images=images,
            class_field=class_field,
            area=area,
            heading=heading,
            progress=progress,
            **chosen,
        )
    print(json.dumps(scores.to_dict(), indent=2) if as_json else _table(scores))


def _table(scores: "Scores") -> str:
    sizes = {f"{name} objects": row for name, row in scores.sizes.items()}
    sections: list[dict[str, ClassScores]] = [
        {printable(name): row for name, row in scores.classes.items()},
        {"all": scores},
        sizes,
    ]
    width = max(len(name) for section in sections for name in section)
    lines = [f"{'':{width}}   labels   AP50   AP75  AP50:95  angle error  heading"]
    for section in sections:
        lines += [f"{name:{width}}{_figures(row)}" for name, row in section.items()] + [""]
    protocol = (
        f"{plural(scores.images, 'image')}, {plural(scores.predictions, 'prediction')}. "
        f"{scores.protocol}. Small is under 32 x 32 px in area and large over 96 x 96. "
        "Angle error (mean degrees) and heading (% within 45 degrees of the label's first edge) "
        "are over the matches at IoU 0.5."
    )
    return "\n".join(lines + textwrap.wrap(protocol, 96))


def _figures(row: "ClassScores") -> str:
    angle = "-" if row.angle_error is None else f"{row.angle_error:.1f}"
    heading = "-" if row.heading_accuracy is None else f"{100 * row.heading_accuracy:.1f}"
    precisions = f"{100 * row.ap50:7.1f}{100 * row.ap75:7.1f}{100 * row.ap:9.1f}"
    return f"{row.labels:9,}{precisions}{angle:>13}{heading:>9}"
