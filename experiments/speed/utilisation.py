"""Rollouts and train steps as a share of the machine's matrix-product rate, and waits for data."""

import contextlib
import functools
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np

from experiments.speed import flops, meters, scenes
from experiments.speed.options import Options
from experiments.speed.rows import Row
from kinet_jax import runs
from kinet_jax.model import world
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model
from kinet_jax.sim.config import GenerateConfig
from kinet_jax.sim.generate import generate
from kinet_jax.training import dynamics, loop, perception, transitions
from kinet_jax.training.config import TrainConfig
from kinet_jax.training.log import Log, Pace
from kinet_jax.training.step import LossFn, State, differentiate
from kinet_jax.training.stepping import Advance, stepper

_HORIZON = 10
_EPISODES = 20  # A step's time does not depend on the size of the pool that batches come from.


def measure(options: Options) -> Iterator[Row]:
    model = runs.load(options.run)
    rate, timing, side = _product_rate(options.repeats)
    yield timing.row("float32 matrix product", rate / 1e9, "GFLOP/s", note=f"{side:,} a side")

    def share(name: str, count: float, timing: meters.Timing, rate: float, least: float) -> Row:
        reached = count / timing.steady
        note = f"{count / 1e6:,.0f} MFLOP at {reached / 1e9:,.1f} GFLOP/s"
        name = f"{name}, of that rate"
        return timing.row(name, 100 * reached / rate, "%", least=least, note=note)

    arguments = model, *_starts(model, options.rollouts)
    timing = meters.time_repeats(functools.partial(jax.jit(_roll), *arguments), options.repeats)
    name = f"{options.rollouts:,} rollouts of {_HORIZON} pushes"
    yield share(name, flops.count(_roll, *arguments), timing, rate, 50)

    for stage, (count, paces) in _train(model, options.train_steps).items():
        # From the first log to the last: compilation and the final checkpoint lie outside.
        steps, taken, waited = (np.subtract(paces[-1], paces[0])[1:]).tolist()
        timing = meters.Timing(paces[0].first_step_seconds, [taken / steps])
        yield share(f"A {stage} train step", count, timing, rate * jax.device_count(), 30)
        yield Row(f"Waiting for data, of {stage} training", 100 * waited / taken, "%", most=5)


def _product_rate(repeats: int) -> tuple[float, meters.Timing, int]:
    """The highest FLOP/s of any repeat and size, with that size's timing and side."""
    # Without this an accelerator would round to fewer bits.
    product = jax.jit(functools.partial(jnp.matmul, precision="highest"))
    rates = []
    for side in (1024, 2048) if jax.default_backend() == "cpu" else (4096, 8192):
        matrix = jnp.asarray(np.random.default_rng(0).random((side, side), np.float32))
        timing = meters.time_repeats(functools.partial(product, matrix, matrix), 2 * repeats)
        rates.append((2 * side**3 / min(timing.later), timing, side))
    return max(rates)


def _starts(model: Model, count: int) -> tuple[Keypoints, jax.Array]:
    """The keypoints of `count` tables, and pushes [count, _HORIZON, 4] for each."""
    tables, encode = scenes.tables(count), jax.jit(world.encode)
    found = jax.device_get([encode(model, image) for image in tables.images()])
    pushes = np.stack([tables.random_actions() for _ in range(_HORIZON)], axis=1)
    return jax.device_put((jax.tree.map(lambda *each: np.stack(each), *found), pushes))


def _roll(model: Model, starts: Keypoints, pushes: jax.Array) -> tuple[jax.Array, jax.Array]:
    futures = jax.vmap(world.rollout, (None, 0, 0))(model, starts, pushes)
    return futures.position, futures.angle


def _train(model: Model, steps: int) -> dict[str, tuple[float, list[Pace]]]:
    """The FLOPs of a step, and the pace at each log, in a short run of two stages of training.

    The optimiser's own matrix products take time, but do not count as work.
    """
    config = TrainConfig()

    def stage(name: str) -> loop.Stage:
        return loop.Stage(name, steps, config.learning_rate, config.seed)

    with tempfile.TemporaryDirectory() as folder, _watching() as (paces, calls):
        run, data = Path(folder), generate(f"{folder}/data", GenerateConfig(episodes=_EPISODES))
        perception.train_detector(
            run, stage("detector"), perception.sample_clips(data, config.seed)
        )
        pool = transitions.gather(model, data, range(len(data)), config.max_pushes)
        dynamics.train_dynamics(run, stage("dynamics"), model, pool, config.contrastive_weight)
    return {name: (flops.count(*calls[name]), paces[name]) for name in ("detector", "dynamics")}


@contextlib.contextmanager
def _watching() -> Iterator[tuple[dict[str, list[Pace]], dict[str, tuple]]]:
    """Notes, by stage, the real loop's pace at each log, and the call for a step's gradients."""
    paces: dict[str, list[Pace]] = {}
    calls: dict[str, tuple] = {}

    class Watched(Log):
        def __init__(self, run: Path, stage: str):
            super().__init__(run, stage)
            self.paces = paces[stage] = []

        def write(self, step: int, diagnostics: Mapping[str, Any]) -> None:
            self.paces.append(self.pace())
            super().write(step, diagnostics)

    @contextlib.contextmanager
    def watched_stepper(loss: LossFn, *settings: Any) -> Iterator[Advance]:
        def watched(state: State, batch: Any, step: int) -> Any:
            if not step:
                arrays = jax.device_get(state.params), batch, jax.random.key(0)
                calls[list(paces)[-1]] = functools.partial(differentiate, loss), *arrays
            return advance(state, batch, step)

        with stepper(loss, *settings) as advance:
            yield watched

    with mock.patch.multiple(loop, Log=Watched, stepper=watched_stepper):
        yield paces, calls
