"""Messages and progress, all on standard error so that results can be piped."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from typer import Exit

_PATIENCE = 1.0  # seconds of work before a progress bar appears


def printable(text: str) -> str:
    """Keeps a file or class name from breaking the line or steering the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def say(line: str) -> None:
    print(printable(line), flush=True)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"note: {message}")


def print_counts(counts: dict[str, int]) -> None:
    width = len(f"{max(counts.values(), default=0):,}")
    for name, count in counts.items():
        print(f"  {count:>{width},}  {printable(name)}")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. Short work and pipes get no bar."""
    started = time.monotonic()
    bar: Any = None

    def update(share: float) -> None:
        nonlocal bar
        if bar is None and sys.stderr.isatty() and time.monotonic() - started > _PATIENCE:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            bar = stack.enter_context(
                Progress(console=console, transient=True, refresh_per_second=4)
            )
            bar.add_task(title, total=1)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=share)

    with ExitStack() as stack:
        yield update


@contextmanager
def stoppable(resumable: Callable[[], bool] = bool, advice: str = "") -> Iterator[None]:
    """Turns Ctrl-C into one line, with `advice` if there is something to continue."""
    try:
        yield
    except KeyboardInterrupt:
        tell("stopped" + f"; {advice}" * resumable())
        raise Exit(130) from None
