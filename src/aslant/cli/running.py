"""What the commands that need torch share: a quick import, and a live status."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import aslant
from aslant.cli.console import tell

if TYPE_CHECKING:
    from aslant.training.loop import Status

_SECONDS_A_LINE = 30  # where the output is a file or a pipe


def imported(name: str) -> Any:
    """A call of `aslant` that needs torch. Searching its modules for garbage takes a second."""
    gc.disable()
    try:
        return getattr(aslant, name)
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def live_status() -> Iterator[Callable[["Status"], None]]:
    """A bar on a terminal, and elsewhere a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    bar = Progress(
        BarColumn(20), "{task.description}", console=Console(stderr=True), transient=True
    )
    task, told = bar.add_task("", total=1), time.monotonic()

    def watch(status: "Status") -> None:
        nonlocal told
        if sys.stderr.isatty():
            bar.update(task, completed=status.progress, description=_line(status))
            (bar.start if status.progress < 1 else bar.stop)()
        elif time.monotonic() - told > _SECONDS_A_LINE:
            tell(_line(status))
            told = time.monotonic()

    try:
        yield watch
    finally:
        if bar.live.is_started:
            bar.stop()


def _line(status: "Status") -> str:
    scores = status.scores
    latest = f"  AP50 {100 * scores['ap50']:.1f}" if scores else ""
    return (
        f"{status.progress:4.0%}  {timedelta(seconds=round(status.seconds_left))} left  "
        f"step {status.step:,}  loss {status.loss:.2f}  "
        f"{status.images_per_second:,.0f} images/s{latest}"
    )
