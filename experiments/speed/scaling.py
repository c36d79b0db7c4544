"""How a decision's time grows with the size of its problem, and its memory with their number."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence

import jax

from experiments.speed import meters, scenes
from experiments.speed.options import Options
from experiments.speed.rows import Row
from kinet_jax.planning.batched import plan_batch
from kinet_jax.planning.planner import Planner

_FLAT = 1.0  # Per cent; an allocator's slack is within it.


def measure(options: Options) -> Iterator[Row]:
    config, pairs = options.config, scenes.random_play(options.decisions + 1)
    few = pairs[: 4 * options.repeats + 1]
    planner = Planner.load(options.run, config)
    own = planner.run.model.config.num_keypoints
    base = scenes.time_decisions(planner, pairs)

    for count in options.keypoint_counts:
        roomy = Planner.load(options.run, config, count)
        timing = base if count == own else scenes.time_decisions(roomy, few)
        yield timing.row(f"A decision with {count} keypoints", 1000 * timing.steady, "ms")

    for name, size in (("candidates", config.candidates), ("horizon", config.horizon or 1)):
        larger = Planner(planner.run, dataclasses.replace(config, **{name: 10 * size}))  # type: ignore[arg-type]
        yield _tenfold(name, size, base, scenes.time_decisions(larger, few))

    small, large = (_time_batch(planner, n * options.scenes, options.repeats) for n in (1, 10))
    yield _tenfold("scenes", options.scenes, small, large)
    yield _memory(planner, pairs, options.memory_decisions)


def _tenfold(name: str, size: int, small: meters.Timing, large: meters.Timing) -> Row:
    note = f"The times are for {10 * size:,}; {size:,}: {1000 * small.steady:,.1f} ms"
    ratio = large.steady / small.steady
    return large.row(f"Time for ten times the {name}", ratio, "times", most=11, note=note)


def _time_batch(planner: Planner, count: int, repeats: int) -> meters.Timing:
    tables, keys = scenes.tables(count), jax.random.split(jax.random.key(0), count)
    images, goals = map(jax.device_put, (tables.images(), tables.goal_images()))
    arguments = planner.run.model, images, goals, keys, planner.config
    return meters.time_repeats(functools.partial(plan_batch, *arguments), repeats)


def _memory(planner: Planner, pairs: Sequence[scenes.Pair], count: int) -> Row:
    used, arrays = [], []
    for index, pair in enumerate(itertools.islice(itertools.cycle(pairs), count), 1):
        planner.act(*pair)
        if index in (count // 10, count):
            used.append(meters.used_mb())
            # A small leak could hide in memory that the compiler has freed.
            arrays.append(len(jax.live_arrays()))
    first, last = map("{:,.1f} MB and {:,} arrays".format, used, arrays)
    note = f"{first} after {count // 10:,}; {last} at the end"
    growth = 100 * (used[1] / used[0] - 1)
    return Row(f"Growth of memory over {count:,} decisions", growth, "%", most=_FLAT, note=note)
