"""Whole commands, from a new process: python benchmarks/startup.py"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import best_times, data_folder, report, untrained_peer


def run(program, *arguments, **environment):
    command = [Path(sys.executable).parent / program, *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def main(folder):
    marina, peer = data_folder() / "geotiff/marina.tif", untrained_peer(folder)
    ours = partial(run, "aslant", "detect", marina, "-o", folder / "boats.gpkg")
    theirs = f"model={peer}", f"source={marina}", f"project={folder}", "imgsz=1024"
    jobs = {
        "aslant": ours,
        "aslant's first run, which compiles": lambda: ours(
            NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)
        ),
        "yolo obb predict": partial(run, "yolo", "obb", "predict", *theirs),
    }
    report("detect on marina.tif", best_times(jobs, patience=20))
    jobs = {"aslant": partial(run, "aslant", "--help"), "yolo help": partial(run, "yolo", "help")}
    report("help", best_times(jobs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
