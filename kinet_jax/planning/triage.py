"""Predicts many candidate pushes quickly: most move one thing, and need no edge of the graph."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from kinet_jax.model import contacts, geometry, world
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model

_CHUNK = 16
_REACH = 2.2  # Radii from its centre to the far end of a thing.
_MARGIN = 2.5  # Pixels.


def _poses(model: Model, keypoints: Keypoints, push: jax.Array) -> jax.Array:
    after = world.predict(model, keypoints, push)
    return jnp.column_stack([after.position, after.angle])


def _poses_if_alone(model: Model, keypoints: Keypoints, push: jax.Array) -> tuple[jax.Array, ...]:
    """The poses [K, 3] if the thing that a push meets touches no other, and whether that holds."""
    single = model.replace(config=dataclasses.replace(model.config, graph_size=1))
    poses = _poses(single, keypoints, push)
    swing = _REACH * keypoints.radius * jnp.abs(poses[:, 2] - keypoints.angle)
    sweep = jnp.max(geometry.length(poses[:, :2] - keypoints.position) + swing)
    beside, around = contacts.room_around(keypoints, push)
    margin = _MARGIN * model.calibration.pixel
    return poses, (beside > model.calibration.tool_radius + margin) & (around > sweep + margin)


_triaged = jax.custom_batching.custom_vmap(_poses)


@_triaged.def_vmap
def _triage(size: int, batched: Any, *arguments: Any) -> tuple[jax.Array, bool]:
    """Under `vmap` a `cond` runs both ways, so the crowded pushes are gathered and redone."""
    batched = tuple(batched)
    axes = jax.tree.map(lambda mapped: 0 if mapped else None, batched)
    poses, alone = jax.vmap(_poses_if_alone, axes)(*arguments)
    order, chunk = jnp.argsort(alone), min(size, _CHUNK)

    def redo(number: jax.Array, poses: jax.Array) -> jax.Array:
        rows = jax.lax.dynamic_slice_in_dim(order, number * chunk, chunk)
        some = jax.tree.map(lambda x, mapped: x[rows] if mapped else x, arguments, batched)
        return poses.at[rows].set(jax.vmap(_poses, axes)(*some))

    return jax.lax.fori_loop(0, -(-jnp.sum(~alone) // chunk), redo, poses), True


def predict(model: Model, keypoints: Keypoints, push: jax.Array) -> Keypoints:
    """`world.predict`, without a gradient; on a CPU it is faster under `vmap`."""
    direct = model.config.graph_size == 1 or jax.default_backend() != "cpu"
    poses = (_poses if direct else _triaged)(*jax.lax.stop_gradient((model, keypoints, push)))
    return keypoints._replace(position=poses[:, :2], angle=poses[:, 2])
