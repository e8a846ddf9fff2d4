"""The probe refuses every use of the network before it happens, so nothing is ever sent."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import aslant

PROBE = """
import os, sys

def refuse(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        open(os.environ["ATTEMPTS"], "a").write(event + "\\n")
        raise OSError("no network in this test")

sys.addaudithook(refuse)
"""
DETECT = """
import os, aslant
before = dict(os.environ)
aslant.demo()
assert not {k for k in os.environ if "TELEMETRY" in k} - set(before)
"""
QUANTISE = """
import numpy
from aslant.detection.model_files import BUNDLED
from aslant.export.graph import to_onnx
from aslant.export.quantisation import quantise
from aslant.models.storage import load_detector
graph = to_onnx(load_detector(BUNDLED / "aerial/model.safetensors"))
samples = numpy.random.default_rng(0).integers(0, 255, (2, 64, 64, 3), "u1")
assert quantise(graph, samples).ByteSize() < graph.ByteSize() / 3
"""


def traces_of(script, tmp_path):
    """Network attempts, and files in a new home folder, with no switch set from outside."""
    home, attempts = tmp_path / "home", tmp_path / "attempts"
    home.mkdir()
    attempts.touch()
    (tmp_path / "sitecustomize.py").write_text(PROBE)  # reaches child processes too
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": home,
        "PYTHONPATH": os.pathsep.join(map(str, (tmp_path, Path(aslant.__file__).parents[1]))),
        "ATTEMPTS": attempts,
    }
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    return attempts.read_text().split(), [path for path in home.rglob("*") if path.is_file()]


@pytest.mark.parametrize("script", [DETECT, QUANTISE], ids=["detect", "quantise"])
def test_nothing_phones_home_or_touches_the_users_settings(script, tmp_path):
    assert traces_of(script, tmp_path) == ([], [])


def test_the_probe_notices_openvino_left_to_itself(tmp_path):
    attempts, files = traces_of("import openvino, time; time.sleep(1)", tmp_path)
    assert attempts and files
