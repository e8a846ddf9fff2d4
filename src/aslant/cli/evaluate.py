"""aslant evaluate"""

import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from aslant.cli import options
from aslant.cli.console import plural, printable, progress_bar, tell

if TYPE_CHECKING:
    from aslant.evaluation import ClassScores, Scores


def evaluate(
    data: options.Data,
    models: Annotated[
        list[str] | None, Option("--model", "-m", help=f"{options.MODEL_HELP} Repeat to compare.")
    ] = None,
    predictions: Annotated[
        list[Path] | None,
        Option(help="Task 1 or Task 2 files, or any label format with scores. Repeat to compare."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page that shows what goes wrong.")
    ] = None,
    split: Annotated[
        str | None, Option(help="To score on. [default: the first of val, test and train]")
    ] = None,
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
    from aslant.api import evaluating, load

    chosen = options.reading_options(
        bands, nodata=nodata, scale=scale, window=window, overlap=overlap
    )
    with progress_bar("Detecting") as progress:
        scores, advice = evaluating.evaluate_all(
            data,
            [load(model, device) for model in models or ()],
            predictions or (),
            report=report,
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
    if len(scores) == 1:
        [only] = scores.values()
        print(json.dumps(only.to_dict(), indent=2) if as_json else _table(only))
    elif as_json:
        print(json.dumps({name: each.to_dict() for name, each in scores.items()}, indent=2))
    else:
        tables = [f"{printable(name)}\n{_table(each)}\n" for name, each in scores.items()]
        print(*tables, *_rows([{printable(n): each for n, each in scores.items()}]), sep="\n")
    if report:
        for line in [*advice, f"report -> {report}"]:
            tell(line)


def _table(scores: "Scores") -> str:
    sizes = {f"{name} objects": row for name, row in scores.sizes.items()}
    sections: list[dict[str, ClassScores]] = [
        {printable(name): row for name, row in scores.classes.items()},
        {"all": scores},
        sizes,
    ]
    protocol = (
        f"{plural(scores.images, 'image')}, {plural(scores.predictions, 'prediction')}. "
        f"{scores.protocol}. Small is under 32 x 32 px in area and large over 96 x 96. "
        "Angle error (mean degrees) and heading (% within 45 degrees of the label's first edge) "
        "are over the matches at IoU 0.5."
    )
    if scores.keypoint_error is not None:
        protocol += " So is keypoint error (mean distance, in % of the label's long side)."
    return "\n".join([*_rows(sections), "", *textwrap.wrap(protocol, 96)])


def _rows(sections: "list[dict[str, ClassScores]]") -> list[str]:
    """A heading, then the sections with an empty line between them."""
    width = max(len(name) for section in sections for name in section)
    keypoints = any(row.keypoint_error is not None for rows in sections for row in rows.values())
    heading = "   labels   AP50   AP75  AP50:95  angle error  heading"
    lines = [" " * width + heading + "  keypoint error" * keypoints]
    for section in sections:
        lines += [f"{name:{width}}{_figures(row, keypoints)}" for name, row in section.items()]
        lines.append("")
    return lines[:-1]


def _figures(row: "ClassScores", keypoints: bool) -> str:
    def cell(value: float | None, scale: int, width: int) -> str:
        return ("-" if value is None else f"{scale * value:.1f}").rjust(width)

    precisions = cell(row.ap50, 100, 7) + cell(row.ap75, 100, 7) + cell(row.ap, 100, 9)
    turns = cell(row.angle_error, 1, 13) + cell(row.heading_accuracy, 100, 9)
    return f"{row.labels:9,}{precisions}{turns}{cell(row.keypoint_error, 100, 16) * keypoints}"
