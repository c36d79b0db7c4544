"""Record random pushes with plain MuJoCo, one .npz file an episode, as an outside user would.

Run it as `python -m data_gen.record`. The same command again resumes, and a larger --episodes
adds to a recording.
"""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_gen import recordings
from data_gen.config import RigConfig
from data_gen.rig import Rig
from kinet_jax.cli import flags
from kinet_jax.data.store import Episode
from kinet_jax.errors import KinetError


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path  # The folder of the recording.
    rig: RigConfig = dataclasses.field(default_factory=RigConfig)
    episodes: int = 1500  # Episodes to record, each with new objects.
    pushes: int = 30  # Pushes in each episode.
    seed: int = 0  # The same seed gives the same episodes.
    workers: int | None = None  # Processes to run; one a core by default.

    def __post_init__(self) -> None:
        for name, least in (("episodes", 1), ("pushes", 1), ("seed", 0), ("workers", 1)):
            if (value := getattr(self, name)) is not None and value < least:
                raise KinetError(f"{name} must be at least {least}, not {value}")


def run(options: Options) -> None:
    recipe = {
        "rig": dataclasses.asdict(options.rig),
        "pushes": options.pushes,
        "seed": options.seed,
    }
    play = functools.partial(_play, options)
    recordings.write(options.out, recipe, options.episodes, play, options.workers)
    print(f"{options.out}: {options.episodes} episodes of {options.pushes} pushes")


def _play(options: Options, indices: Sequence[int]) -> list[Episode]:
    rig = Rig(options.rig, [options.seed << 32 | index for index in indices], recording=True)
    images, actions = [rig.images()], []
    for _ in range(options.pushes):
        actions.append(rig.random_actions())
        rig.step(actions[-1])
        images.append(rig.images())
    return list(map(Episode, np.stack(images, 1), np.stack(actions, 1)))


if __name__ == "__main__":
    flags.launch(Options, run)
