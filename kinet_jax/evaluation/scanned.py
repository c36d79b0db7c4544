"""Whole closed-loop trials as one jitted program, for accelerators: render, plan and push."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax import devices
from kinet_jax.data.preprocessing import Preprocessing
from kinet_jax.errors import KinetError
from kinet_jax.evaluation.trials import Trials, planner_seeds
from kinet_jax.model import world
from kinet_jax.model.world import Model
from kinet_jax.planning import planner, progress
from kinet_jax.planning.config import PlanConfig
from kinet_jax.planning.progress import Memory
from kinet_jax.runs import Run
from kinet_jax.sim import render
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.look import Look
from kinet_jax.sim.physics_c import CPhysics
from kinet_jax.sim.tables import Tables

# A decision is many small steps in a row, so it takes many tables to fill a device.
_CHUNK = 1024


def can_scan(run: Run, worlds: object) -> bool:
    """Whether these are tables for pushes whose frames reach the model as they are drawn.

    Sensor noise, JPEG, crops and resizes all need the host.
    """
    if type(worlds) is not Tables or run.model.tool is not None:
        return False
    size = worlds.config.image_size
    return worlds.config.look == "plain" and run.preprocessing == Preprocessing.identity(size, size)


def run_trials(
    run: Run,
    tables: Tables,
    config: PlanConfig,
    pushes: int,
    seed: int = 0,
    chunk: int | None = None,
    mjx: bool = False,
) -> Trials:
    """`trials.run_trials` with `PlannerPolicy(run, config, seed)`; `tables` stay as given.

    The tables are split over this process's devices, and each takes `chunk` of them at a time.
    The scan calls the C physics on the host. With `mjx` it stays on the device, and is less exact.
    """
    if not can_scan(run, tables):
        raise KinetError("scanned trials need pushes, the plain look and the run's size of image")
    seeds = planner_seeds(seed, len(tables.poses))
    scenes = tables.looks, tables.boxes, tables.poses, tables.goal_poses, seeds
    settings = tables.config, config, pushes, chunk or devices.chunk_size(_CHUNK), mjx
    poses, actions, statuses = jax.device_get(_trials(run.model, scenes, *settings))
    return Trials(
        tables.boxes,
        tables.goal_poses,
        poses.astype(float),
        np.where(statuses[..., None] == progress.MOVING, actions, np.nan).astype(float),
        np.array(progress.STATUSES)[statuses],
    )


def _push_in_mjx(boxes: jax.Array, poses: jax.Array, push: jax.Array) -> jax.Array:
    from kinet_jax.sim import physics_mjx  # Slow to import.

    return physics_mjx.push(boxes[None], poses[None], push[None])[0]


def _push_on_host(boxes: jax.Array, poses: jax.Array, push: jax.Array) -> jax.Array:
    """One table's poses [N, 3] after a push. Under `vmap`, one call pushes on all the tables."""

    def run(*tables: jax.Array) -> np.ndarray:
        all_boxes, before, pushes = (
            np.asarray(field, float).reshape(-1, *one.shape)
            for field, one in zip(tables, (boxes, poses, push), strict=True)
        )
        after = CPhysics(all_boxes).push(before, pushes)
        return after.reshape(tables[1].shape).astype(poses.dtype)

    result = jax.ShapeDtypeStruct(poses.shape, poses.dtype)
    return jax.pure_callback(run, result, boxes, poses, push, vmap_method="broadcast_all")


@functools.partial(jax.jit, static_argnums=(2, 3, 4, 5, 6))
def _trials(
    model: Model,
    scenes: tuple,
    scene: SceneConfig,
    config: PlanConfig,
    pushes: int,
    chunk: int,
    mjx: bool,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Poses [B, T + 1, N, 3], actions [B, T, 4] and statuses [B, T]."""
    push = _push_in_mjx if mjx else _push_on_host

    def trial(
        model: Model,
        look: Look,
        boxes: jax.Array,
        start: jax.Array,
        goal_poses: jax.Array,
        seed: jax.Array,
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        photograph = functools.partial(render.render_frame, scene, look, boxes)
        goal = world.look(model, photograph(goal_poses))

        def step(carry: tuple, count: jax.Array) -> tuple[tuple, tuple]:
            poses, memory, status = carry
            seeds = jnp.array([seed, count], jnp.uint32)
            plan = planner.decide(model, photograph(poses), goal, memory, seeds, config)
            # A table that has stopped stays stopped, and a push of no length moves nothing.
            status = jnp.where(status == progress.MOVING, plan.status, status)
            action = jnp.where(status == progress.MOVING, plan.action, 0)
            poses = push(boxes, poses, action)
            return (poses, plan.memory, status), (poses, action, status)

        first = start, Memory.fresh(model.config.num_keypoints), jnp.int32(progress.MOVING)
        poses, actions, statuses = jax.lax.scan(step, first, jnp.arange(1, pushes + 1))[1]
        return jnp.concatenate([start[None], poses]), actions, statuses

    return devices.map_scenes(trial, model, scenes, chunk)
