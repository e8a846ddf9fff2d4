"""aslant anchors"""

import json
from typing import Annotated

from typer import Option

import aslant
from aslant.cli import options


def anchors(
    data: options.Data,
    count: Annotated[int, Option(help="Three for each scale of the network.")] = 9,
    oriented: Annotated[
        bool, Option("--oriented", help="Long and short sides, not upright boxes.")
    ] = False,
    scale: Annotated[float, Option(help="By which training will enlarge the images.")] = 1.0,
    seed: Annotated[int, Option(help="For the first anchors.")] = 0,
    format: options.LabelFormat = None,
    images: options.Images = None,
    class_field: options.ClassField = None,
) -> None:
    """Cluster the training boxes into anchors, and compare them with the stock ones."""
    found = aslant.anchors(
        data,
        count,
        oriented=oriented,
        scale=scale,
        seed=seed,
        format=format,
        images=images,
        class_field=class_field,
    )
    print("          mean best IoU  anchors (width, height)")
    for method, (sizes, iou) in found.items():
        print(f"{method:10}{iou:13.3f}  {json.dumps(sizes.tolist(), separators=(',', ':'))}")
