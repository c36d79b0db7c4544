"""Closed-loop trials: a policy pushes on many tables, and their true poses are kept."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from kinet_jax import threads
from kinet_jax.evaluation import metrics
from kinet_jax.evaluation.worlds import Streaming, Worlds
from kinet_jax.planning.config import PlanConfig
from kinet_jax.planning.planner import Planner, Step
from kinet_jax.planning.progress import STATUSES
from kinet_jax.runs import Run

TRIAL_STREAM = 4  # Of `Tables`; training data is stream 0.


class Decisions(NamedTuple):
    actions: np.ndarray  # [M, A]
    statuses: Sequence[str]  # [M], of STATUSES. Only a table that is "moving" runs its action.


# Decides for the tables, indices [M], that have not stopped.
Policy = Callable[[Worlds, np.ndarray], Decisions]


class Trials(NamedTuple):
    """B trials of T pushes, or streamed steps. A table that stops keeps its poses and status."""

    boxes: np.ndarray  # [B, N, parts, 4]
    goal_poses: np.ndarray  # [B, N, 3]
    poses: np.ndarray  # [B, T + 1, N, 3]: at the start, and after each push.
    actions: np.ndarray  # [B, T, A]; NaN where no push was run.
    statuses: np.ndarray  # str [B, T]

    @property
    def distances_mm(self) -> np.ndarray:
        """From each object to its goal, [B, T + 1, N]."""
        return metrics.distances_mm(self.poses, self.goal_poses[:, None])

    @property
    def pushes_used(self) -> np.ndarray:
        """[B]"""
        return np.sum(self.statuses == "moving", axis=1)

    def until(self, pushes: int) -> "Trials":
        """The trials as they stood after so many pushes."""
        if not 1 <= pushes <= self.actions.shape[1]:
            raise ValueError(f"these trials have pushes 1 to {self.actions.shape[1]}, not {pushes}")
        return self._replace(
            poses=self.poses[:, : pushes + 1],
            actions=self.actions[:, :pushes],
            statuses=self.statuses[:, :pushes],
        )


def run_trials(worlds: Worlds, policy: Policy, pushes: int, name: str = "trials") -> Trials:
    """Pushes on each table until its policy stops or `pushes` are spent; `name` labels progress."""
    count = len(worlds.poses)
    poses = np.repeat(worlds.poses[:, None], pushes + 1, axis=1)
    actions = np.full((count, pushes, _idle_actions(worlds).shape[1]), np.nan)
    statuses = np.full((count, pushes), "moving", dtype=object)
    tables = np.arange(count)
    for push in tqdm(range(pushes), desc=name, unit=" actions", mininterval=1, leave=False):
        decisions = policy(worlds, tables)
        statuses[tables, push:] = np.array(decisions.statuses, dtype=object)[:, None]
        moving = statuses[tables, push] == "moving"
        tables = tables[moving]
        if not len(tables):
            break
        actions[tables, push] = decisions.actions[moving]
        chosen = np.array(_idle_actions(worlds), float)
        chosen[tables] = actions[tables, push]
        worlds.step(chosen)
        poses[tables, push + 1 :] = worlds.poses[tables, None]
    return Trials(worlds.boxes, worlds.goal_poses, poses, actions, statuses.astype(str))


def _idle_actions(worlds: Worlds) -> np.ndarray:
    if isinstance(worlds, Streaming):
        return worlds.idle_actions()
    return np.zeros((len(worlds.poses), 4))  # A push of no length moves nothing.


def summarise(trials: Trials, after: int | None = None, unit: str = "pushes") -> dict[str, Any]:
    """The task's metrics after so many actions (by default, all), ready for JSON."""
    trials = trials if after is None else trials.until(after)
    count, pushes = trials.statuses.shape
    return {
        "trials": count,
        unit: pushes,
        **metrics.score(trials.boxes, trials.poses[:, -1], trials.goal_poses),
        f"{unit}_used": metrics.mean(trials.pushes_used),
        "status": {name: float(np.mean(trials.statuses[:, -1] == name)) for name in STATUSES},
    }


def do_nothing(worlds: Worlds, tables: np.ndarray) -> Decisions:
    """The policy that gives up at once."""
    return Decisions(_idle_actions(worlds)[tables], ["stuck"] * len(tables))


def random_pushes(worlds: Worlds, tables: np.ndarray) -> Decisions:
    """The policy that made the training data."""
    return Decisions(worlds.random_actions()[tables], ["moving"] * len(tables))


def planner_seeds(seed: int, count: int) -> np.ndarray:
    """One for each of `count` tables."""
    return np.random.SeedSequence(seed).generate_state(count) >> 1


class PlannerPolicy:
    """One `Planner` for each table, which sees that table's frames and nothing else."""

    def __init__(self, run: Run, config: PlanConfig, seed: int = 0):
        self._settings, self._seed = (run, config), seed
        self._worlds: Worlds | None = None

    def __call__(self, worlds: Worlds, tables: np.ndarray) -> Decisions:
        if worlds is not self._worlds:
            self._begin(worlds)
        images = worlds.images()

        def act(table: int) -> Step:
            return self._planners[table].act(images[table], self._goals[table])

        steps = list(threads.each(act, tables))
        return Decisions(np.stack([step.action for step in steps]), [step.status for step in steps])

    def _begin(self, worlds: Worlds) -> None:
        goal_images = worlds.goal_images()
        seeds = planner_seeds(self._seed, len(goal_images))
        self._worlds = worlds
        self._planners = [Planner(*self._settings, int(seed)) for seed in seeds]
        self._goals = goal_images
