import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with SIGINT ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture(scope="session")
def bar_data(tmp_path_factory):
    from drawing import write_bars

    return write_bars(tmp_path_factory.mktemp("bars"))


@pytest.fixture(scope="session")
def bar_run(bar_data, tmp_path_factory):
    """A whole run on drawn data, and the lines that it printed."""
    from drawing import TINY

    import aslant

    folder, lines = tmp_path_factory.mktemp("runs") / "bars", []
    options = {"epochs": 50, "settings": TINY, "heading": True, "device": "cpu"}
    return aslant.train(bar_data, folder, **options, log=lines.append), lines


@pytest.fixture(scope="session")
def float_export(tmp_path_factory):
    import aslant

    return aslant.export_model("aerial", tmp_path_factory.mktemp("export") / "model.onnx")
