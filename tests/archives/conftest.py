from dataclasses import fields

import numpy as np
import pytest
from helpers import UTM, write_raster
from rasterio.transform import Affine

from aslant.objects import Objects


@pytest.fixture
def archive(tmp_path, drawn, monkeypatch):
    """Six adjacent files that cover the drawn harbour, by a path relative to the current folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "archive").mkdir()
    for number, (top, left) in enumerate((y, x) for y in (0, 256, 512) for x in (0, 384)):
        transform = UTM["transform"] @ Affine.translation(left, top)
        pixels = drawn[top : top + 256, left : left + 384]
        write_raster(f"archive/{number}.tif", pixels, crs=UTM["crs"], transform=transform)
    return (tmp_path / "archive").relative_to(tmp_path)


@pytest.fixture(scope="session")
def assert_same():
    """Checks that two results hold objects, and agree to the last bit."""

    def check(found, expected):
        assert len(expected) > 0
        assert [(i.name, i.path, i.whole) for i in found.images] == [
            (i.name, i.path, i.whole) for i in expected.images
        ]
        for name in (field.name for field in fields(Objects) if field.name != "images"):
            np.testing.assert_array_equal(
                getattr(found.objects, name), getattr(expected.objects, name), name, strict=True
            )

    return check
