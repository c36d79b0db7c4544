"""The wall time of `kinet demo`, with nothing compiled before."""

from collections.abc import Iterator

from experiments import commands
from experiments.speed import cold
from experiments.speed.options import Options
from experiments.speed.rows import Row, command_row
from kinet_jax.training.log import read_pace

_FAST_ENOUGH = 300  # Seconds.


def measure(options: Options) -> Iterator[Row]:
    with cold.scratch(options.out) as folder:
        cost = commands.kinet("demo", f"--out={folder}/demo", *options.demo_flags)
        run = folder / "demo/run"
        paces = [read_pace(run, stage.name) for stage in (run / "logs").iterdir()]
    yield command_row("`kinet demo`", cost, most=max(options.demo_before / 2, _FAST_ENOUGH))
    waited = sum(pace.waiting_seconds for pace in paces) / sum(pace.seconds for pace in paces)
    yield Row("Waiting for data, of its training", 100 * waited, "%", most=5)
