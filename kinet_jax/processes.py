"""The processes of one `jax.distributed` job: which this is, and how they keep in step.

Every process must make the same calls in the same order. With one process nothing is sent.
"""

import contextlib
import functools
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from kinet_jax.errors import KinetError

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def count() -> int:
    # Nothing can have joined a job without JAX, and importing recordings does without it.
    jax = sys.modules.get("jax")
    return jax.process_count() if jax and jax.distributed.is_initialized() else 1


def index() -> int:
    return sys.modules["jax"].process_index() if count() > 1 else 0


def share(items: Sequence[Value]) -> Sequence[Value]:
    """This process's part of the items."""
    return items[index() :: count()]


def gather(value: Value) -> list[Value]:
    """Every process's value, in their order; it waits for them all."""
    if count() == 1:
        return [value]
    from jax.experimental.multihost_utils import process_allgather

    message = np.frombuffer(pickle.dumps(value), np.uint8)
    longest = int(process_allgather(np.int32(len(message))).max())
    # Each size compiles, so sizes are powers of two. Unpickling ignores the padding.
    padded = np.pad(message, (0, 2 ** longest.bit_length() - len(message)))
    return [pickle.loads(row.tobytes()) for row in process_allgather(padded)]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Ends once every process has run the block; what a user must put right is raised in all."""
    try:
        yield
    except (KinetError, OSError) as error:
        gather(str(error))
        raise
    for message in gather(None):
        if message is not None:
            raise KinetError(message)


def first_only(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Runs a function in the first process alone; the others wait, and get its result."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        with together():
            result: Any = function(*args, **kwargs) if index() == 0 else None
        return gather(result)[0]

    return call
