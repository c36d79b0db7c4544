"""Clocks and memory gauges for work in this process."""

import itertools
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import psutil

from experiments.speed.rows import Row

_MB = 2**20


class Timing(NamedTuple):
    first: float  # Seconds, with tracing and compilation.
    later: list[float]

    @property
    def steady(self) -> float:
        return statistics.median(self.later)

    def row(self, name: str, value: float | None, unit: str, **fields: Any) -> Row:
        """A row with these times, and the process's peak memory so far."""
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return Row(
            name,
            value,
            unit,
            compile_s=max(self.first - self.steady, 0),
            steady_s=self.steady,
            peak_mb=peak / (_MB if sys.platform == "darwin" else 1024),
            device_mb=_device_mb("peak_bytes_in_use"),
            **fields,
        )


def seconds(work: Callable[[], object]) -> float:
    """The wall time of a call, until the arrays that it returns are ready."""
    began = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - began


def time_each(calls: Iterable[Callable[[], object]]) -> Timing:
    """Times two or more calls; the first is the one that compiles."""
    first, *later = map(seconds, calls)
    return Timing(first, later)


def time_repeats(work: Callable[[], object], repeats: int) -> Timing:
    return time_each(itertools.repeat(work, repeats + 1))


def used_mb() -> float:
    """The memory in use now, on the host and the accelerator together."""
    return psutil.Process().memory_info().rss / _MB + (_device_mb("bytes_in_use") or 0)


def _device_mb(gauge: str) -> float | None:
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats[gauge] / _MB if gauge in stats else None
