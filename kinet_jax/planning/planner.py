"""The stateful shell that a robot loop calls."""

from pathlib import Path
from typing import Literal, NamedTuple

import jax
import numpy as np

from kinet_jax import runs
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.model import world
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model
from kinet_jax.planning import graph_mpc
from kinet_jax.planning.config import PlanConfig

_encode = jax.jit(world.encode)
_plan = jax.jit(graph_mpc.plan, static_argnames="config")


class Step(NamedTuple):
    action: np.ndarray  # [4], in the unit and frame of the training data's actions.
    status: Literal["moving", "done", "stuck"]  # Unless moving, the action touches nothing.
    plan: graph_mpc.Plan  # What the planner saw and expects.


class Planner:
    """Pushes things towards a goal, one decision for each camera frame."""

    def __init__(
        self,
        model: Model,
        preprocessing: Preprocessing,
        config: PlanConfig = PlanConfig(),
        seed: int = 0,
    ):
        self.model, self.preprocessing, self.config = model, preprocessing, config
        self._key = jax.random.key(seed)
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
        opened = runs.open_run(run, num_keypoints)
        return cls(opened.model, opened.preprocessing, config, seed)

    def reset(self) -> None:
        """Begins a new episode."""
        self._count = 0

    def encode(self, image: np.ndarray) -> Keypoints:
        """The keypoints of a raw frame; move them to make a goal."""
        return _encode(self.model, self.preprocessing(image))

    def act(self, image: np.ndarray, goal: np.ndarray | Keypoints) -> Step:
        """Decides on a raw frame, uint8 [H, W, 3]; the goal is such a frame, or keypoints."""
        goal = goal if isinstance(goal, Keypoints) else self.encode(goal)
        self._count += 1
        key = jax.random.fold_in(self._key, self._count)
        plan = _plan(self.model, self.preprocessing(image), goal, key, config=self.config)
        return Step(np.array(plan.action), graph_mpc.STATUSES[int(plan.status)], plan)
