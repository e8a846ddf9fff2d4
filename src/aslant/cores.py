"""The cores that this process may use."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")
_MOST_AHEAD = 4


def usable_cores() -> int:
    """Logical processors that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def overlapped(work: Callable[..., Result], *arguments: Iterable[Any]) -> Iterator[Result]:
    """`map` in threads. The caller's thread draws the arguments, and only a few ahead."""
    with ThreadPoolExecutor(threads := min(usable_cores(), _MOST_AHEAD)) as pool:
        under_way: deque[Future[Result]] = deque()
        for given in zip(*arguments, strict=True):
            under_way.append(pool.submit(work, *given))
            if len(under_way) > threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
