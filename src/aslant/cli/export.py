"""aslant export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aslant.cli import options
from aslant.cli.console import printable, say
from aslant.cli.running import imported, live_status
from aslant.errors import OptionError


def export(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A bundled name, a run folder or a .safetensors file.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")
    ],
    size: Annotated[
        str | None, Option(metavar="WxH", help="A static shape, for edge compilers.")
    ] = None,
    int8: Annotated[bool, Option("--int8", help="Quantise after training.")] = False,
    qat: Annotated[bool, Option("--qat", help="Fine-tune with rounding, then quantise.")] = False,
    prune: Annotated[
        float, Option(metavar="SHARE", help="Remove this share of the channels, and fine-tune.")
    ] = 0.0,
    depthwise: Annotated[
        bool, Option("--depthwise", help="Make the angle branch separable, and fine-tune.")
    ] = False,
    data: Annotated[
        Path | None, Option(help="Labels: train to calibrate and fine-tune, val to check.")
    ] = None,
    minutes: Annotated[float | None, Option(help="Of fine-tuning. [default: 3]")] = None,
    epochs: Annotated[float | None, Option(help="Of fine-tuning, in place of --minutes.")] = None,
    max_loss: Annotated[float, Option(help="Points of AP50:95 that may be lost.")] = 1.0,
    force: Annotated[bool, Option("--force", help="Write it even if it lost more.")] = False,
    format: options.LabelFormat = None,
    images: options.Images = None,
    class_field: options.ClassField = None,
    area: options.LabelledArea = None,
    heading: options.Heading = False,
    bands: options.Bands = None,
    nodata: options.Nodata = None,
    device: options.Device = "auto",
) -> None:
    """Write a model as one ONNX file, checked against the original."""
    with live_status() as watch:
        done = imported("export_model")(
            model,
            output,
            size=None if size is None else _sides(size),
            int8=int8,
            qat=qat,
            prune=prune,
            depthwise=depthwise,
            data=data,
            minutes=minutes,
            epochs=epochs,
            max_loss=max_loss,
            force=force,
            device=device,
            log=say,
            watch=watch,
            format=format,
            images=images,
            class_field=class_field,
            area=area,
            heading=heading,
            **options.reading_options(bands, nodata=nodata),
        )
    megabytes = done.path.stat().st_size / 1e6
    print(f"float boxes within {done.gap:.1g} px of the original's in ONNX Runtime and OpenVINO")
    print(f"{megabytes:.1f} MB -> {printable(str(done.path))}")


def _sides(size: str) -> tuple[int, int]:
    width, _, height = size.lower().partition("x")
    try:
        return int(width), int(height or width)
    except ValueError as error:
        raise OptionError(f"--size takes pixels such as 1024 or 1280x736, not {size!r}") from error
