"""The pictures on which the benchmark decides."""

import functools
from collections.abc import Sequence

import numpy as np

from experiments.speed import meters
from kinet_jax.evaluation.trials import TRIAL_STREAM
from kinet_jax.planning.planner import Planner
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables

Pair = tuple[np.ndarray, np.ndarray]  # A frame and its goal, each uint8 [H, W, 3].


def tables(count: int) -> Tables:
    return Tables(SceneConfig(), range(count), TRIAL_STREAM)


def random_play(count: int) -> list[Pair]:
    """Frames of one table under random pushes, each with that table's goal."""
    table = tables(1)
    goal, pairs = table.goal_images()[0], []
    for _ in range(count):
        pairs.append((table.images()[0], goal))
        table.step(table.random_actions())
    return pairs


def time_decisions(planner: Planner, pairs: Sequence[Pair]) -> meters.Timing:
    """Times `act` on each pair. It returns once the action is on the host."""

    def act(pair: Pair) -> np.ndarray:
        return planner.act(*pair).action

    return meters.time_each(functools.partial(act, pair) for pair in pairs)
