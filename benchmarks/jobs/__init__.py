"""The jobs that `everything.py` times. Each module has a list called JOBS.

These modules import nothing heavy at their top, or it would count as every job's start-up.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path

# Takes the input. What it does before returning is start-up; the function it returns is the work.
Contender = Callable[[Path], Callable[[], object]]


@dataclass(frozen=True)
class Job:
    """Every contender runs in a new process, in an empty folder."""

    name: str
    command: str  # what follows `aslant`; {} stands for the input
    call: Contender
    make: Callable[[int], Path] = lambda size: Path()
    sizes: tuple[int, ...] = (1,)  # small, large, and ten times the large one
    unit: str = ""
    peers: dict[str, Contender] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    visit: Callable[[str], None] | None = None  # for a command that serves: takes its address


def kept(fill):
    """Turns `fill(folder, *arguments)` into a function of the arguments that fills a folder once.

    That returns the folder, or the file in it if `fill` made only one.
    """

    @wraps(fill)
    def make(*arguments):
        name = "-".join([fill.__name__, *map(str, arguments)])
        folder = Path(os.environ["ASLANT_BENCHMARK_INPUTS"], name)
        if not (done := folder.with_name(f"{name}.done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            fill(folder, *arguments)
            done.touch()
        made = list(folder.iterdir())
        return made[0] if len(made) == 1 else folder

    return make
