"""The PushT protocol: starts and goals from demonstrations, and the loose and strict tests.

States [..., 5] are as in `data_gen.pusht`. They set trials up and score them; no planner sees one.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import zarr
from numpy.lib.stride_tricks import sliding_window_view
from tqdm import tqdm

from data_gen import pusht
from kinet_jax.data.store import Dataset, Split
from kinet_jax.errors import KinetError
from kinet_jax.evaluation import environments
from kinet_jax.evaluation.environments import Policy
from kinet_jax.planning.config import PlanConfig
from kinet_jax.planning.planner import Planner

if TYPE_CHECKING:
    from gymnasium import Env

_LOOSE, _STRICT = 20.0, 10.0  # Both pixels and degrees.
_STRICT_STEPS = 3
_OWN_GOAL = np.array([430, 80, 256, 256, np.pi / 4])  # The pusher is out of the block's way.


class Pair(NamedTuple):
    episode: int
    step: int  # Of the start, within its demonstration.
    start: np.ndarray  # [5]
    goal: np.ndarray  # [5]


class Trace(NamedTuple):
    states: np.ndarray  # [T + 1, 5]; `pusht.picture` draws one again.
    actions: np.ndarray  # [T, 2]
    scores: dict[str, bool | float]
    decision_seconds: list[float]


def draw_pairs(
    source: str | Path, data: Dataset, split: Split, apart: int, count: int = 100, seed: int = 0
) -> list[Pair]:
    """Different pairs, `apart` steps apart, from a split of `data` as imported from `source`."""
    root: Any = zarr.open_group(str(source), mode="r")
    episodes = np.split(root["data/state"][:].astype(float), root["meta/episode_ends"][:-1])
    if [len(states) - 1 for states in episodes] != data.lengths:
        raise KinetError(f"{data.folder} does not hold the episodes of {source}, step for step")
    pairs = [
        Pair(index, step, episodes[index][step], goal)
        for index in data.split(split)
        for step, goal in enumerate(episodes[index][apart:])
        if not _near(episodes[index][step], goal, slice(2, 4), _LOOSE)
    ]
    if len(pairs) < count:
        raise KinetError(f"the {split} split has {len(pairs)} pairs {apart} apart, not {count}")
    return [pairs[row] for row in np.random.default_rng(seed).permutation(len(pairs))[:count]]


def score(states: np.ndarray, goal: np.ndarray) -> dict[str, bool | float]:
    """Whether states [T, 5] pass each test at any time."""
    close = np.pad(_near(states, goal, slice(2, 4), _STRICT), (_STRICT_STEPS, 0))
    return {
        "loose": bool(_near(states, goal, slice(0, 4), _LOOSE).any()),
        "strict": bool(sliding_window_view(close, _STRICT_STEPS).all(-1).any()),
    }


def _near(states: np.ndarray, goal: np.ndarray, places: slice, bound: float) -> np.ndarray:
    offsets = states - goal
    turn = np.degrees(np.abs(np.angle(np.exp(1j * offsets[..., 4]))))
    return (np.linalg.norm(offsets[..., places], axis=-1) < bound) & (turn < bound)


class Contender(NamedTuple):
    pixels: bool  # Whether it needs them.
    policy: Callable[["Env", np.ndarray], Policy]  # For a trial that starts in a state [5].


def planner(run: str | Path, config: PlanConfig = PlanConfig(), seed: int = 0) -> Contender:
    loaded = Planner.load(run, config, seed=seed)
    return Contender(True, lambda *_: environments.PlannerPolicy(loaded))


def do_nothing() -> Contender:
    return Contender(False, lambda _, start: environments.ConstantPolicy(start[:2]))


def random_actions(seed: int = 0) -> Contender:
    rng = np.random.default_rng(seed)
    return Contender(False, lambda env, _: environments.RandomPolicy(env, int(rng.integers(2**31))))


def run_pairs(contender: Contender | str | Path, pairs: Sequence[Pair], steps: int) -> list[Trace]:
    """A trial of each pair, by a contender or a run's folder; it ends once both tests pass."""
    contender = contender if isinstance(contender, Contender) else planner(contender)
    with pusht.make(contender.pixels, endless=True) as env:
        traces = [
            _run_pair(env, contender, pair, steps)
            for pair in tqdm(pairs, unit=" trials", mininterval=1, leave=False)
        ]
    return traces


def _run_pair(env: "Env", contender: Contender, pair: Pair, steps: int) -> Trace:
    states = []

    def judge(info: dict[str, Any], _: bool) -> bool:
        states.append(pusht.state_of(info))
        return all(score(np.array(states), pair.goal).values())

    goal = pusht.picture(env, pair.goal) if contender.pixels else None
    policy, options = contender.policy(env, pair.start), pusht.reset_options(pair.start)
    trial = environments.run_trial(env, policy, goal, steps, judge, options=options)
    return _trace(trial, policy, score(np.array(states), pair.goal))


def run_own_task(contender: Contender, seeds: Sequence[int], steps: int) -> list[Trace]:
    """gym-pusht's task, from its own starts: to cover 95% of the mark on the floor."""
    traces = []
    with pusht.make(contender.pixels) as env:
        goal = pusht.picture(env, _OWN_GOAL) if contender.pixels else None
        for seed in tqdm(seeds, unit=" trials", mininterval=1, leave=False):
            policy = contender.policy(env, pusht.state_of(env.reset(seed=seed)[1]))
            trial = environments.run_trial(env, policy, goal, steps, seed=seed)
            best = max(float(info.get("coverage", 0)) for info in trial.infos)
            traces.append(_trace(trial, policy, {"success": trial.passed, "best_coverage": best}))
    return traces


def _trace(trial: environments.Trial, policy: Policy, scores: dict[str, bool | float]) -> Trace:
    seconds = policy.decision_seconds if isinstance(policy, environments.PlannerPolicy) else []
    states = np.array([pusht.state_of(info) for info in trial.infos])
    return Trace(states, np.reshape(trial.actions, (-1, 2)), scores, seconds)
