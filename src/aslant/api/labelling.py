"""Reading, inspecting and converting labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from aslant.errors import OptionError, OutputError, warn
from aslant.files import PathLike, check_targets
from aslant.imagery import ReadOptions
from aslant.labels.checks import warn_before_use
from aslant.labels.dataset import Dataset
from aslant.labels.layout import MANIFEST
from aslant.labels.manifest import Manifest, area_key
from aslant.labels.problems import warn_of
from aslant.labels.reading import read_dataset
from aslant.labels.splitting import VAL_SHARE, with_val_split
from aslant.labels.summary import Summary, summarise
from aslant.labels.tiling import Tiling, cut_into_tiles
from aslant.labels.writing import Output
from aslant.objects import Objects
from aslant.reports.pictures import check_picture_name
from aslant.reports.sheet import write_sheet


class LabelOptions(TypedDict, total=False):
    """What every call that reads labels takes; see the options of the same names."""

    format: str | None
    images: PathLike | None
    class_field: str | None
    area: Any
    heading: bool


def open_dataset(data: PathLike, options: LabelOptions, prefer: Sequence[str] = ()) -> Dataset:
    images = options.get("images")
    given: dict[str, Any] = {**options, "images": Path(images) if images else None}
    return read_dataset(Path(data), **given, prefer=prefer)


def read_labels(
    data: PathLike, split: str | None = None, **options: Unpack[LabelOptions]
) -> Objects:
    """The labels in a folder or file as some tool wrote it; of all splits unless one is named."""
    dataset = open_dataset(data, options)
    dataset = (dataset.only(split) if split else dataset).with_sizes_checked()
    warn_of(dataset.problems)
    return dataset.objects


def inspect(
    data: PathLike, sheet: PathLike | None = None, **options: Unpack[LabelOptions]
) -> Summary:
    """Counts, shapes and problems of a set of labels. `sheet` is a picture of samples to write."""
    dataset = open_dataset(data, options).measured()
    if sheet:
        check_picture_name(Path(sheet))
        check_targets([Path(sheet)], dataset.files)
        write_sheet(dataset.objects, Path(sheet))
    return summarise(dataset)


def convert(
    data: PathLike,
    out: PathLike,
    to: str | None = None,
    *,
    split: str | None = None,
    val: float | None = None,
    seed: int = 0,
    tile: int | None = None,
    overlap: int | None = None,
    scales: Sequence[float] | None = None,
    image_format: str | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Unpack[LabelOptions],
) -> Objects:
    """Writes labels as `to`, with their images if `out` is a folder, and returns them."""
    output = Output(Path(out), to)
    tiling = None
    if tile is not None:
        # Browsers, and so Label Studio, cannot show a TIFF.
        image_format = image_format or ("png" if output.format == "label-studio" else "tif")
        overlap = min(200, tile // 4) if overlap is None else overlap
        tiling = Tiling(
            tile, overlap, scales or (1.0,), image_format, ReadOptions((), bands, nodata)
        )
        if output.single or output.writer.for_ranking:
            raise OutputError(
                f"{out}: tiles go into a folder, as dota, yolo, coco or a tool's format"
            )
    elif any(value is not None for value in (overlap, scales, image_format, bands, nodata)):
        raise OptionError("--overlap, --scales, --image-format, --bands and --nodata need --tile")
    if output.target.exists() and (output.target.is_file() or any(output.target.iterdir())):
        raise OutputError(f"{out}: exists already, and converted labels replace nothing")

    dataset = open_dataset(data, options)
    dataset = (dataset.only(split) if split else dataset).measured(georeference=tiling is None)
    warn_before_use(dataset)
    if val is None and output.format == "yolo" and not split:  # its trainers insist on one
        val = VAL_SHARE
    if val and "val" not in dataset.splits:
        dataset = with_val_split(
            dataset.measured(georeference=True) if tiling else dataset,
            val,
            seed,
            blocks=tiling is not None,
        )
    objects = dataset.objects
    output.check(objects.images, dataset.files)
    with output.drafting(with_images=True) as destination:
        if tiling:
            destination.scratch.mkdir()
            objects, manifest = cut_into_tiles(
                objects, tiling, destination.scratch, progress or (lambda _: None)
            )
        else:
            areas = {area_key(i): i.area for i in objects.images if i.area is not None}
            manifest = replace(dataset.manifest or Manifest(), areas=areas)
        output.write(objects, destination)
        if manifest.areas:
            warn(
                f"{out}: other tools will take all of each image for labelled; "
                "--tile cuts the labelled area out"
            )
        if (manifest.areas or manifest.cuts) and not output.single:
            destination.write(MANIFEST, manifest.to_json())
    return objects
