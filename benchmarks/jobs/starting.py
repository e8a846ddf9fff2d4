"""Commands without an input."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from jobs import Job


def importing(_):
    return partial(__import__, "aslant")


def demo(_):
    from aslant import demo

    return demo


def yolo_help(_):
    return partial(subprocess.run, [Path(sys.executable).with_name("yolo"), "help"], check=True)


JOBS = [
    Job("help", "--help", importing, peers={"Ultralytics": yolo_help}),
    Job("demo", "demo", demo),
]
