"""Options that more than one command takes."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from aslant.errors import OptionError

Bands = Annotated[
    str | None, Option(metavar="R,G,B", help="Bands to use, counted from 1: 3,2,1 or just one.")
]
Nodata = Annotated[float | None, Option(help="A fill value that the files do not declare.")]
Scale = Annotated[
    float | None,
    Option(help="Enlarge by this factor; 1 for none. [default: to the model's resolution]"),
]
Window = Annotated[int | None, Option(help="Largest window, in pixels. [default: by the image]")]
Overlap = Annotated[int | None, Option(help="Overlap of windows, in pixels. [default: 128]")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
MODEL_HELP = "A bundled name, a run folder, an .onnx or a .safetensors file."


def reading_options(bands: str | None, **others: float | None) -> dict[str, Any]:
    """The options that were given, as keywords for `Model.detect`."""
    options: dict[str, Any] = {name: value for name, value in others.items() if value is not None}
    if bands is not None:
        try:
            options["bands"] = [int(band) for band in bands.split(",")]
        except ValueError as error:
            raise OptionError(f"--bands takes numbers such as 3,2,1, not {bands!r}") from error
    return options


Data = Annotated[
    Path, Argument(metavar="DATA", help="A folder or label file, as the labelling tool wrote it.")
]
LabelFormat = Annotated[
    str | None, Option("--format", help="The labels' format. [default: recognised from content]")
]
Images = Annotated[Path | None, Option(help="The images, if they are not beside the labels.")]
ClassField = Annotated[str | None, Option(help="The field of a GIS file that holds the class.")]
LabelledArea = Annotated[
    str | None, Option("--area", metavar="POLYGONS", help="Where labels are complete, or `all`.")
]
Heading = Annotated[bool, Option("--heading", help="Take each label's first edge as its front.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

Recipe = Annotated[
    str | None, Option(help="A name from `aslant recipes`, or a TOML file. [default: default]")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change a setting of the recipe.")
]
Start = Annotated[
    str | None,
    Option("--from", help="aerial, scratch, imagenet or a model. [default: by the recipe]"),
]
Minutes = Annotated[float | None, Option(help="Fit a whole run into this time.")]
Epochs = Annotated[float | None, Option(help="Passes over the pixels. [default: by the data]")]
TrainImages = Annotated[int | None, Option(help="Train on only so many images, drawn by chance.")]
