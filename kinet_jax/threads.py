"""Spreads independent work over the cores. XLA does little of that for small programs."""

import collections
import itertools
import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

_MOST = 8  # More threads would mostly wait for Python's lock.


def cores() -> int:
    """How many this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def each(
    function: Callable[[Item], Value], items: Iterable[Item], workers: int | None = None
) -> Generator[Value, None, None]:
    """`map` on a thread for each core, or on so many `workers`.

    Items are drawn only a little ahead of the results that are taken, so memory stays bounded.
    """
    workers = workers or min(cores(), _MOST)
    pool = ThreadPoolExecutor(workers, "kinet")
    begun = (pool.submit(function, item) for item in items)
    try:
        coming = collections.deque(itertools.islice(begun, 2 * workers - 1))
        while coming:
            coming.extend(itertools.islice(begun, 1))
            yield coming.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def beside(work: Callable[[], Value]) -> Future[Value]:
    """Begins work in a thread, for when the caller's own will leave a core idle."""
    pool = ThreadPoolExecutor(1, "kinet")
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future
