"""Commands without an input."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from jobs import Job


def helping(program, word):
    command = [Path(sys.executable).with_name(program), word]
    return lambda _: partial(subprocess.run, command, check=True)


def demo(_):
    from aslant import demo

    return demo


JOBS = [
    Job(
        "help",
        "--help",
        helping("aslant", "--help"),
        peers={"Ultralytics": helping("yolo", "help")},
    ),
    Job("demo", "demo", demo),
]
