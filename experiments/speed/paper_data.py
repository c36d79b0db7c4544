"""The paper's data set: the time to generate it, and its size on disk."""

from collections.abc import Iterator
from pathlib import Path

from experiments import commands
from experiments.speed import cold
from experiments.speed.options import Options
from experiments.speed.rows import Row, command_row

_PUSHES = 90


def measure(options: Options) -> Iterator[Row]:
    with cold.scratch(options.out) as folder:
        yield generate(folder / "data", options.paper_episodes)


def generate(folder: Path, episodes: int, most: float | None = None) -> Row:
    flags = f"--out={folder}", f"--episodes={episodes}", f"--pushes={_PUSHES}"
    cost = commands.kinet("generate", *flags)
    size = sum(512 * path.stat().st_blocks for path in folder.rglob("*"))
    name = f"`kinet generate`, {episodes * _PUSHES:,} pushes"
    return command_row(name, cost, most=most, note=f"{size / 2**20:,.0f} MB on disk")
