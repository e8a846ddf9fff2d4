"""aslant train"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from aslant.cli import options
from aslant.cli.console import progress_bar, say, stoppable
from aslant.cli.running import imported, live_status
from aslant.errors import OptionError

_RESUME = "the same command with --resume continues the run"


def train(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="RUN", help="A new folder.")],
    recipe: options.Recipe = None,
    start: options.Start = None,
    minutes: options.Minutes = None,
    epochs: options.Epochs = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in RUN.")] = False,
    splits: Annotated[
        str | None, Option(metavar="A,B", help="train,val joins both. [default: train]")
    ] = None,
    train_images: options.TrainImages = None,
    settings: options.Settings = None,
    scale: Annotated[
        float | None, Option(help="Enlarge images by this factor. [default: by the objects]")
    ] = None,
    crop: Annotated[int | None, Option(help="In pixels. [default: by the objects]")] = None,
    batch: Annotated[int | None, Option(help="Crops a step. [default: by the hardware]")] = None,
    rotation: Annotated[
        str | None, Option(help="any, quarter, half or none. [default: by the labels]")
    ] = None,
    focus: Annotated[
        list[str] | None,
        Option(metavar="LOW:HIGH", help="Fine-tune the box head on this range of angles."),
    ] = None,
    seed: Annotated[int | None, Option(help="For the weights and the crops. [default: 0]")] = None,
    terms: Annotated[str, Option(help="The data's terms of use, to store in the model.")] = "",
    format: options.LabelFormat = None,
    images: options.Images = None,
    class_field: options.ClassField = None,
    area: options.LabelledArea = None,
    heading: options.Heading = False,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    device: options.Device = "auto",
) -> None:
    """Train a model on labelled images of any size."""
    from aslant.training.recipe import parse_settings

    named = {"scale": scale, "crop": crop, "batch": batch, "rotation": rotation}
    chosen: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
    if focus:
        chosen["focus"] = list(map(_angle_range, focus))
    with (
        stoppable((output / "run.json").exists, _RESUME),
        live_status() as watch,
        _until_done("decoding") as decoding,
    ):
        imported("train")(
            data,
            output,
            recipe=recipe,
            start=start,
            minutes=minutes,
            epochs=epochs,
            settings=parse_settings(settings or ()) | chosen,
            seed=seed,
            terms=terms,
            resume=resume,
            device=device,
            log=say,
            watch=watch,
            decoding=decoding,
            splits=splits,
            train_images=train_images,
            format=format,
            images=images,
            class_field=class_field,
            area=area,
            heading=heading,
            **options.reading_options(bands, nodata=nodata),
        )


@contextmanager
def _until_done(title: str) -> Iterator[Callable[[float], None]]:
    """A bar that makes way as soon as it is full."""
    with ExitStack() as stack:
        update = stack.enter_context(progress_bar(title))
        yield lambda share: update(share) if share < 1 else stack.close()


def _angle_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError as error:
        raise OptionError(f"--focus takes degrees such as 30:60, not {text!r}") from error
    return low, high
