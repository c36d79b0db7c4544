"""The stateful shell that a robot loop calls."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from kinet_jax import runs
from kinet_jax.compiling import quick_jit
from kinet_jax.model import stream, world
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model, View
from kinet_jax.planning import graph_mpc, guards, progress, stream_mpc
from kinet_jax.planning.config import PlanConfig
from kinet_jax.planning.graph_mpc import Plan
from kinet_jax.planning.progress import Memory
from kinet_jax.planning.stream_mpc import Course, StreamPlan


@quick_jit
def _encode(model: Model, image: jax.Array) -> Keypoints:
    if model.tool is None:
        return world.encode(model, image)
    return stream.see(model, stream.Scene.empty(model), image).things


def decide(
    model: Model,
    image: jax.Array,
    goal: View | Keypoints,
    memory: Any,
    seeds: jax.Array,
    config: PlanConfig,
) -> Plan | StreamPlan:
    """Decision number `seeds[1]` of a planner whose seed is `seeds[0]`."""
    key = jax.random.fold_in(jax.random.key(seeds[0]), seeds[1])
    plan = graph_mpc.plan if model.tool is None else stream_mpc.plan_streamed
    return plan(model, image, goal, key, config, memory)


# `exported` runs `world.look`, `fresh` and `decide` too, as `act` does at an episode's start.
_look = quick_jit(world.look)
_decide = quick_jit(decide, static_argnames="config")


@functools.partial(jax.jit, static_argnames="config")
def fresh(model: Model, config: PlanConfig) -> Memory | Course:
    if model.tool is None:
        return Memory.fresh(model.config.num_keypoints)
    return Course.fresh(model, config)


class Step(NamedTuple):
    action: np.ndarray  # In the form, unit and frame of the training data's actions.
    status: progress.Status  # Unless moving, the action touches nothing, or holds the tool still.
    plan: Plan | StreamPlan  # What the planner saw and expects.


class Planner:
    """Pushes things towards a goal, one decision for each camera frame."""

    def __init__(self, run: runs.Run, config: PlanConfig = PlanConfig(), seed: int = 0):
        self.run, self.config, self._seed = run, config, seed
        self._last_goal: tuple[np.ndarray, View] | None = None
        self.reset()

    @classmethod
    def load(
        cls,
        run: str | Path,
        config: PlanConfig = PlanConfig(),
        num_keypoints: int | None = None,
        seed: int = 0,
    ) -> "Planner":
        """Opens a run; `num_keypoints` makes room for more things than training had."""
        return cls(runs.open_run(run, num_keypoints), config, seed)

    def reset(self) -> None:
        """Begins a new episode."""
        self._count = 0
        self._memory: Memory | Course = fresh(self.run.model, self.config)

    def encode(self, image: np.ndarray) -> Keypoints:
        """The keypoints of the things in a raw frame; move them to make a goal."""
        return _encode(self.run.model, self.run.preprocessing(image))

    def act(self, image: np.ndarray, goal: np.ndarray | Keypoints) -> Step:
        """Decides on a raw frame, uint8 [H, W, 3]; the goal is such a frame, or keypoints."""
        wanted = goal if isinstance(goal, Keypoints) else self._goal_view(goal)
        image = self.run.preprocessing(image)
        if self._count == 0:
            guards.check_camera(self.run.view, image)
        self._count += 1
        seeds = np.array([self._seed, self._count], np.uint32)
        plan = _decide(self.run.model, image, wanted, self._memory, seeds, config=self.config)
        self._memory = plan.memory
        if self._count == 1:
            guards.check_room(int(plan.memory.gallery.most), len(plan.errors))
        return Step(np.array(plan.action), progress.STATUSES[int(plan.status)], plan)

    def _goal_view(self, goal: np.ndarray) -> View:
        if self._last_goal is None or not np.array_equal(goal, self._last_goal[0]):
            self._last_goal = (np.array(goal), _look(self.run.model, self.run.preprocessing(goal)))
        return self._last_goal[1]
