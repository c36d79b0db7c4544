"""Closed-loop trials in any Gymnasium environment that has pictures."""

import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from kinet_jax.errors import KinetError

if TYPE_CHECKING:
    from gymnasium import Env

    from kinet_jax.planning.planner import Planner

# Sees each step's `info` and `terminated`, and those of the reset; true ends the trial as passed.
Judge = Callable[[dict[str, Any], bool], bool]


class Policy(Protocol):
    def reset(self) -> None:
        """Begins a new episode."""

    def __call__(self, observation: Any, goal: np.ndarray | None) -> np.ndarray | None:
        """The environment's next action; None gives up."""


class Trial(NamedTuple):
    passed: bool
    actions: list[np.ndarray]  # [T]
    observations: list[Any]  # [T + 1]: at the start, and after each action.
    infos: list[dict[str, Any]]  # [T + 1]


def make(name: str, /, **settings: Any) -> "Env":
    """The environment `Id`, or `package:Id` if importing a package is what registers it."""
    try:
        import gymnasium
    except ImportError as error:
        raise KinetError("environments need an extra: pip install '.[gym]'") from error
    try:
        return gymnasium.make(name, **settings)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        raise KinetError(f"cannot make {name}: {error}") from error


def frame_of(observation: Any) -> np.ndarray:
    """The picture, uint8 [H, W, 3], that an observation is, or that it holds in a dictionary."""
    frames = dict(_frames(observation, "observation"))
    if len(frames) != 1:
        raise KinetError(
            "an observation must hold one uint8 picture of shape [H, W, 3], but this one has "
            f"{' and '.join(frames) or 'none'}; choose it with --env_kwargs, or wrap the env"
        )
    return frames.popitem()[1]


def _frames(part: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(part, Mapping):
        for key, value in part.items():
            yield from _frames(value, f"{name}[{key!r}]")
    elif isinstance(part, np.ndarray) and part.dtype == np.uint8 and part.shape[2:] == (3,):
        yield name, part


def own_success(info: dict[str, Any], terminated: bool) -> bool:
    """The environment's `is_success`; one that has none succeeds by terminating."""
    return bool(info.get("is_success", terminated))


def run_trial(
    env: "Env",
    policy: Policy,
    goal: np.ndarray | None,
    steps: int,
    judge: Judge = own_success,
    *,
    seed: int | None = None,
    options: dict[str, Any] | None = None,
) -> Trial:
    """Acts until `judge` passes the trial, the episode ends or `steps` are spent.

    `goal` is a frame, uint8 [H, W, 3], and `seed` and `options` go to the environment's reset.
    """
    observation, info = env.reset(seed=seed, options=options)
    policy.reset()
    trial, terminated, truncated = Trial(False, [], [], []), False, False
    while True:
        # An environment may write each step into the same arrays.
        trial.observations.append(copy.deepcopy(observation))
        trial.infos.append(copy.deepcopy(info))
        if judge(info, terminated):
            return trial._replace(passed=True)
        if terminated or truncated or len(trial.actions) == steps:
            return trial
        if (action := policy(observation, goal)) is None:
            return trial
        trial.actions.append(_fitted(action, env.action_space))
        observation, _, terminated, truncated, info = env.step(trial.actions[-1])


def _fitted(action: np.ndarray, space: Any) -> np.ndarray:
    if not hasattr(space, "low") or np.shape(action) != space.shape:
        raise KinetError(f"actions of shape {np.shape(action)} do not fit the env's {space}")
    return np.clip(action, space.low, space.high).astype(space.dtype)


class PlannerPolicy:
    """A planner that sees only pictures, and decides once for each step of its training data."""

    def __init__(self, planner: "Planner"):
        self._planner = planner
        self._queue: list[np.ndarray] = []
        self.decision_seconds: list[float] = []  # By the wall clock, over all episodes.
        self.steps_per_decision: int = planner.run.data_recipe.get("frame_skip", 1)

    def reset(self) -> None:
        self._planner.reset()
        self._queue = []

    def __call__(self, observation: Any, goal: np.ndarray | None) -> np.ndarray:
        if goal is None:
            raise KinetError("the planner needs a goal picture")
        if not self._queue:
            frame, began = frame_of(observation), time.perf_counter()
            action = np.asarray(self._planner.act(frame, goal).action)
            self.decision_seconds.append(time.perf_counter() - began)
            # This undoes the import, which keeps the last target and adds deltas up.
            parts = self.steps_per_decision if self._planner.run.action_kind == "delta" else 1
            self._queue = [action / parts] * self.steps_per_decision
        return self._queue.pop()


def timing(seconds: Sequence[float]) -> dict[str, float | None]:
    """The median and 99th percentile of decision times, ready for JSON."""
    median, tail = (1000 * np.quantile(seconds, [0.5, 0.99])).tolist() if seconds else (None, None)
    return {"median_ms": median, "p99_ms": tail}


class ConstantPolicy:
    """Repeats one action; with None, it leaves the environment as it starts."""

    def __init__(self, action: np.ndarray | None):
        self._action = action

    def reset(self) -> None:
        pass

    def __call__(self, observation: Any, goal: np.ndarray | None) -> np.ndarray | None:
        return self._action


class RandomPolicy:
    """Draws each action from the environment's action space."""

    def __init__(self, env: "Env", seed: int = 0):
        self._space = copy.deepcopy(env.action_space)
        self._space.seed(seed)

    def reset(self) -> None:
        pass

    def __call__(self, observation: Any, goal: np.ndarray | None) -> np.ndarray:
        return self._space.sample()
