"""GraphMPC for many scenes in one call."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax import devices, threads
from kinet_jax.compiling import quick_jit
from kinet_jax.errors import KinetError
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model, View
from kinet_jax.planning import graph_mpc
from kinet_jax.planning.config import PlanConfig
from kinet_jax.planning.graph_mpc import Plan
from kinet_jax.planning.progress import Memory

_CHUNK = 256


def plan_batch(
    model: Model,
    images: jax.Array,
    goals: jax.Array | View | Keypoints,
    keys: jax.Array,
    config: PlanConfig = PlanConfig(),
    memories: Memory | None = None,
    chunk: int | None = None,
) -> Plan:
    """`plan` for images [B, H, W, 3], with B goals, keys and memories; every field gains axis B.

    It is jitted, and split over this process's devices. Each takes `chunk` scenes at a time,
    which bounds its memory: by default one on a CPU, and 256 on an accelerator. Called outside
    a transformation, it uses all of a CPU's cores.
    """
    if model.tool is not None:
        raise KinetError("plan_batch plans pushes, but this model was trained on streamed actions")
    count = len(images)
    if memories is None:
        # Made outside the program, so that an episode's first call compiles for the later ones.
        fresh = Memory.fresh(model.config.num_keypoints)
        memories = jax.tree.map(lambda field: jnp.broadcast_to(field, (count, *field.shape)), fresh)
    scenes = images, goals, keys, memories
    if not count or any(field.shape[:1] != (count,) for field in jax.tree.leaves(scenes)):
        raise KinetError("plan_batch needs at least one image, and a goal, key and memory for each")
    traced = any(isinstance(field, jax.core.Tracer) for field in jax.tree.leaves((model, scenes)))
    chunk = chunk or devices.chunk_size(_CHUNK)
    if chunk == 1 and jax.local_device_count() == 1 and not traced:
        return _on_threads(model, scenes, config)
    return _on_devices(model, scenes, config, chunk)


def _plan(
    config: PlanConfig, model: Model, image: jax.Array, goal: Any, key: jax.Array, memory: Memory
) -> Plan:
    return graph_mpc.plan(model, image, goal, key, config, memory)


_plan_one = quick_jit(_plan, static_argnums=0)


def _on_threads(model: Model, scenes: tuple, config: PlanConfig) -> Plan:
    on_host = jax.device_get(scenes)

    def plan(index: int) -> Plan:
        scene = jax.tree.map(lambda field: field[index], on_host)
        return jax.device_get(_plan_one(config, model, *scene))

    plans = threads.each(plan, range(len(scenes[0])))
    return jax.tree.map(lambda *fields: jax.device_put(np.stack(fields)), *plans)


@functools.partial(jax.jit, static_argnames=("config", "chunk"))
def _on_devices(model: Model, scenes: tuple, config: PlanConfig, chunk: int) -> Plan:
    return devices.map_scenes(functools.partial(_plan, config), model, scenes, chunk)
