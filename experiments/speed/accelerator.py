"""The paper's data set, its training and scanned closed-loop trials; the targets are an H100's."""

import functools
from collections.abc import Iterator

import jax

from experiments import commands
from experiments.speed import cold, meters, paper_data, scenes
from experiments.speed.options import Options
from experiments.speed.rows import Row, command_row
from kinet_jax import runs
from kinet_jax.evaluation import scanned, trials

_PUSHES = 40


def measure(options: Options) -> Iterator[Row]:
    if jax.default_backend() == "cpu":
        name = "The paper's data set, its training and scanned trials, on an accelerator"
        yield Row(name, note="This machine has none")
    else:
        yield from whole_path(options)


def whole_path(options: Options) -> Iterator[Row]:
    with cold.scratch(options.out) as folder:
        yield paper_data.generate(folder / "data", options.paper_episodes, most=120)
        flags = f"--data={folder}/data", f"--out={folder}/run", *options.train_flags
        cost, run = commands.kinet("train", *flags), runs.open_run(folder / "run")
        note = "Held-out error {error:.2g} m; nothing moves: {nothing_moves:.2g} m"
        yield command_row(
            "`kinet train` on them", cost, most=300, note=note.format(**run.validation)
        )

    tables = scenes.tables(options.scanned_trials)
    play = functools.partial(scanned.run_trials, run, tables, options.config, _PUSHES)
    played: list[trials.Trials] = []
    timing = meters.time_repeats(lambda: played.append(play()), 1)
    name = f"{options.scanned_trials:,} scanned trials of {_PUSHES} pushes"
    idle, ours = played[-1].distances_mm[:, [0, -1]].mean(axis=(0, 2))
    placed = trials.summarise(played[-1])["placed"]["value"]
    note = f"{placed:.1%} placed, {ours:.2f} mm from the goal; doing nothing: {idle:.0f} mm"
    yield timing.row(name, timing.steady, "s", most=30, note=note)
