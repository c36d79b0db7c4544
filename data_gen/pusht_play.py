"""Record random play in gym-pusht, one .npz file an episode, for `kinet import --action target`.

Run it as `python -m data_gen.pusht_play`. The same command again resumes, and a larger --episodes
adds to a recording.
"""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from data_gen import pusht, recordings
from kinet_jax.cli import flags
from kinet_jax.data.store import Episode
from kinet_jax.errors import require_at_least
from kinet_jax.evaluation import environments
from kinet_jax.sim import geometry, play

if TYPE_CHECKING:
    from gymnasium import Env

# In the demonstrations the pusher's median speed is 8 pixels a step, and 5 while it pushes.
_STYLE = play.Style(
    radius=pusht.PUSHER_RADIUS,
    reach=240,
    keep_within=150,
    clearances=(24, 45),
    depths=(30, 150),
    push_speeds=(2, 13),
    travel_speeds=(8, 60),
    wandering_share=0.08,
    colliding_share=0,
)


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path  # The folder of the recording.
    episodes: int = 140  # Episodes to record, each from a new start.
    steps: int = 120  # Targets in each episode, at 10 Hz.
    seed: int = 0  # The same seed gives the same episodes.
    workers: int | None = None  # Processes to run; one a core by default.

    def __post_init__(self) -> None:
        require_at_least(self, episodes=1, steps=1, seed=0)
        if self.workers is not None:
            require_at_least(self, workers=1)


def run(options: Options) -> None:
    pusht.make(pixels=False).close()  # A missing package is named before the folder is made.
    recipe = {"env": "pusht", "steps": options.steps, "seed": options.seed}
    record = functools.partial(_record, options)
    recordings.write(options.out, recipe, options.episodes, record, options.workers)
    print(f"{options.out}: {options.episodes} episodes of {options.steps} steps")


def _record(options: Options, indices: Sequence[int]) -> list[Episode]:
    with pusht.make(endless=True) as env:
        trials = [play_once(env, options.steps, options.seed << 32 | index) for index in indices]
    return [Episode(np.stack(trial.observations), np.stack(trial.actions)) for trial in trials]


def play_once(env: "Env", steps: int, seed: int) -> environments.Trial:
    """One episode from a random start. The player reads true states, which are not recorded."""
    rng = np.random.default_rng(seed)
    start = _random_start(rng)
    policy = _Playing(play.Player(_STYLE, pusht.BOXES, start[:2] - pusht.MIDDLE, rng))
    options = pusht.reset_options(start)
    return environments.run_trial(env, policy, None, steps, policy.watch, options=options)


class _Playing:
    """A player as a policy, and as the judge through which it sees the block."""

    def __init__(self, player: play.Player):
        self._player = player

    def reset(self) -> None:
        pass

    def watch(self, info: dict[str, Any], terminated: bool) -> bool:
        self._poses = centred_poses(pusht.state_of(info))
        return False

    def __call__(self, observation: Any, goal: np.ndarray | None) -> np.ndarray:
        return pusht.MIDDLE + self._player(self._poses)


def centred_poses(state: np.ndarray) -> np.ndarray:
    """The pose [1, 3] of the block's centroid in a state [5], from the middle of the arena."""
    centroid = state[2:4] + geometry.rotate(pusht.CENTROID, state[4]) - pusht.MIDDLE
    return np.append(centroid, state[4])[None]


def _random_start(rng: np.random.Generator) -> np.ndarray:
    """A state [5] with the block clear of the walls, and the pusher clear of the block."""
    while True:
        pusher = rng.uniform(-1, 1, 2) * _STYLE.reach
        state = np.concatenate([pusht.MIDDLE + pusher, rng.uniform(0, [512, 512, 2 * np.pi])])
        poses = centred_poses(state)
        clearance = geometry.signed_distance(pusher[None], pusht.BOXES, poses).min()
        if clearance >= _STYLE.clearances[0] and np.abs(poses[0, :2]).max() <= _STYLE.keep_within:
            return state


if __name__ == "__main__":
    flags.launch(Options, run)
