"""Draws batches in a thread, ahead of the steps that use them."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Batch = TypeVar("Batch")

# Batches are handed over this many at a time, because each hand-over wakes a thread.
BLOCK = 10


@contextlib.contextmanager
def prefetched(draw: Callable[[int], Batch], steps: range) -> Iterator[Iterator[Batch]]:
    """Yields `map(draw, steps)`. What a draw raises is raised in place of its block."""
    worker = ThreadPoolExecutor(1, "prefetch")

    def batches() -> Iterator[Batch]:
        # A sampler may build its pool on first use, and Ctrl-C stops only the main thread.
        block = list(map(draw, steps[:1]))
        for start in range(1, len(steps), BLOCK):
            coming = worker.submit(lambda part: list(map(draw, part)), steps[start : start + BLOCK])
            yield from block
            block = coming.result()
        yield from block

    try:
        yield batches()
    finally:
        worker.shutdown(cancel_futures=True)
