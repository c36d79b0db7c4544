"""Draws batches in a thread, ahead of the steps that use them."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

from kinet_jax import threads

Batch = TypeVar("Batch")

# Batches are handed over this many at a time, because each hand-over wakes a thread.
BLOCK = 10


@contextlib.contextmanager
def prefetched(draw: Callable[[int], Batch], steps: range) -> Iterator[Iterator[Batch]]:
    """Yields `map(draw, steps)`. What a draw raises is raised in place of its block."""
    blocks = (steps[start : start + BLOCK] for start in range(1, len(steps), BLOCK))
    with contextlib.closing(threads.each(lambda block: list(map(draw, block)), blocks, 1)) as later:
        # A sampler may build its pool on first use, and Ctrl-C stops only the main thread.
        yield itertools.chain(map(draw, steps[:1]), itertools.chain.from_iterable(later))
