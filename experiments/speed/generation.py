"""Generation with images, beside a plain loop of MuJoCo and `mujoco.Renderer` on every core."""

import functools
import multiprocessing
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from experiments.speed import meters, plain_mujoco
from experiments.speed.options import Options
from experiments.speed.rows import Row
from kinet_jax import threads
from kinet_jax.data.store import Dataset
from kinet_jax.sim.config import GenerateConfig
from kinet_jax.sim.generate import generate
from kinet_jax.sim.tables import Tables


def measure(options: Options) -> Iterator[Row]:
    few = options.episodes // 10
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large = _time(folder / "large", options.episodes, 1)
        ours = options.episodes * GenerateConfig.pushes / large.steady
        yield large.row(f"Generation of {options.episodes:,} episodes", ours, "pushes/s")
        small = _time(folder / "small", few, options.repeats)
        yield small.row(
            "Time for ten times the episodes",
            large.steady / small.steady,
            "times",
            most=11,
            note=f"The times are for {few:,}",
        )

        cores = threads.cores()
        share = range(max(few // cores, min(few, 10)))
        with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
            plain = sum(
                pool.map(functools.partial(_plain_rate, folder / "small/0"), [share] * cores)
            )
    yield Row("A plain MuJoCo loop", plain, "pushes/s", note=f"{cores} processes")
    yield Row("Generation's rate over the plain loop's", ours / plain, "times", least=3)


def _time(folder: Path, episodes: int, repeats: int) -> meters.Timing:
    """Writes the same data set into folders 0, 1 and so on."""
    config = GenerateConfig(episodes=episodes)
    return meters.time_each(
        functools.partial(generate, folder / str(index), config) for index in range(repeats + 1)
    )


def _plain_rate(folder: Path, episodes: Sequence[int]) -> float:
    """Pushes a second of one process that records these episodes of a data set again."""
    data, tables = Dataset(folder), Tables(GenerateConfig.scene, episodes)
    pushes = [data.actions(index) for index in episodes]
    plain_mujoco.record(tables, pushes[:1])  # OpenGL starts up.
    return sum(map(len, pushes)) / meters.seconds(lambda: plain_mujoco.record(tables, pushes))
