from contextlib import ExitStack

import numpy as np
import pytest
from helpers import UTM, degrees, write_raster

import aslant
from aslant import geometry


@pytest.fixture
def view():
    """`aslant.view` without a browser, closed after the test."""
    with ExitStack() as stack:
        yield lambda *given, **options: stack.enter_context(
            aslant.view(*given, browser=False, **options)
        )


@pytest.fixture
def write_objects():
    """Writes CSV rows of (image, class, score or "", box in degrees), each facing its angle."""

    def write(path, *rows):
        lines = ["image,class,score,heading,x1,y1,x2,y2,x3,y3,x4,y4"]
        for image, name, score, box in rows:
            boxes = degrees(box)
            corners = geometry.to_corners(boxes, boxes[:, 4]).ravel()
            lines.append(",".join(map(str, [image, name, score, boxes[0, 4], *corners])))
        path.write_text("\n".join(lines))
        return path

    return write


@pytest.fixture
def grey(tmp_path):
    """Writes a plain grey GeoTIFF of 600 x 400 px at 0.25 m."""

    def write(name="scene.tif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return write_raster(tmp_path / name, np.full((400, 600, 3), 60, np.uint8), **UTM)

    return write
