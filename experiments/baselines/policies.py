"""The baselines as policies for `run_trials`. Each policy serves one set of trials."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.baselines import interaction, pictures
from experiments.baselines.examples import Sight
from kinet_jax.evaluation.trials import Decisions, Policy
from kinet_jax.evaluation.worlds import Worlds
from kinet_jax.model import keypoints
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model
from kinet_jax.planning import graph_mpc, progress
from kinet_jax.planning.config import PlanConfig
from kinet_jax.sim import geometry as footprints
from kinet_jax.sim.camera import Camera

_MASK_SIDE, _MASK_CELL = 96, 0.002  # Holds the largest of the training shapes.


@jax.jit
def true_shapes(boxes: jax.Array) -> Keypoints:
    """Keypoints at the origin for true boxes [N, parts, 4]; `placed` moves them."""
    places = pictures.square(_MASK_SIDE, _MASK_CELL).reshape(-1, 2)
    # Grown a little, so that no crack shows where two parts abut.
    grown = boxes.at[..., 2].add(_MASK_CELL / 2)
    depths = -footprints.signed_distance(places, grown, jnp.zeros((len(boxes), 3))).T
    masks = jnp.clip(0.5 + 2 * depths / _MASK_CELL, 0, 1).reshape(-1, _MASK_SIDE, _MASK_SIDE)
    middle = (_MASK_SIDE - 1) / 2
    to_mask = jnp.array([[1 / _MASK_CELL, 0, middle], [0, 1 / _MASK_CELL, middle], [0, 0, 1]])
    overhead = Calibration(to_mask, jnp.zeros(3), jnp.zeros(()), jnp.array(_MASK_CELL))
    shapes = keypoints.describe(masks, jnp.zeros((_MASK_SIDE, _MASK_SIDE, 3)), overhead)
    # A colour of its own ties each object to its own goal.
    return shapes._replace(colour=shapes.colour + jnp.arange(len(boxes))[:, None])


def placed(shapes: Keypoints, poses: jax.Array) -> Keypoints:
    return shapes._replace(position=poses[:, :2], angle=poses[:, 2])


def state_policy(params: Any, camera: Camera, model: Model, config: PlanConfig) -> Policy:
    """IN or VisIN inside KINet's planner; `model` lends only its action bounds and tolerances."""
    params, memories = jax.device_put(params), {}

    @jax.jit
    def decide(
        params: Any, now: Sight, shapes: Keypoints, goal: jax.Array, memory: Any, seed: int
    ) -> graph_mpc.Plan:
        def predict(nodes: Keypoints, push: jax.Array) -> Keypoints:
            poses = jnp.column_stack([nodes.position, nodes.angle])
            return placed(nodes, interaction.predict(params, camera, now, poses, push))

        ends = placed(shapes, now.poses), placed(shapes, goal)
        return graph_mpc.decide(model, *ends, memory, jax.random.key(seed), config, predict)

    seeds = np.random.default_rng(0)

    def policy(worlds: Worlds, tables: np.ndarray) -> Decisions:
        images, plans = worlds.images(), []
        for table in tables:
            if table not in memories:
                boxes = worlds.boxes[table]
                memories[table] = true_shapes(boxes), progress.Memory.fresh(len(boxes))
            shapes, memory = memories[table]
            now = Sight(images[table], worlds.poses[table], worlds.boxes[table])
            seed = int(seeds.integers(2**31))
            plans.append(decide(params, now, shapes, worlds.goal_poses[table], memory, seed))
            memories[table] = shapes, plans[-1].memory
        statuses = [progress.STATUSES[int(plan.status)] for plan in plans]
        return Decisions(np.stack([plan.action for plan in plans]), statuses)

    return policy


def image_policy(
    decide: Callable[..., jax.Array], params: Any, camera: Camera, config: PlanConfig
) -> Policy:
    """The `decide` of ForwInv or of the paper preset, neither of which knows when it is done."""
    decide = jax.jit(functools.partial(decide, config=config))
    params, seeds = jax.device_put(params), np.random.default_rng(0)

    def policy(worlds: Worlds, tables: np.ndarray) -> Decisions:
        images, goals = worlds.images(), worlds.goal_images()
        keys = jax.random.split(jax.random.key(seeds.integers(2**31)), len(images))
        pushes = [decide(params, camera, images[i], goals[i], keys[i]) for i in tables]
        return Decisions(np.stack(pushes), ["moving"] * len(tables))

    return policy
