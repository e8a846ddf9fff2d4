import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not os.environ.get("ASLANT_DATA"):
        pytest.skip("ASLANT_DATA is not set")
    return Path(os.environ["ASLANT_DATA"]).resolve()


@pytest.fixture(scope="session")
def model():
    import aslant

    return aslant.load("aerial", device="cpu")


@pytest.fixture(scope="session")
def drawn():
    """The demo's scene as an RGB array, which needs no real data."""
    from aslant.reports.demo_scene import draw_scene

    pixels = draw_scene()
    pixels.setflags(write=False)
    return pixels
