"""How much pushing is left to do: the cost that GraphMPC lowers."""

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.model import contacts, interaction, matching
from kinet_jax.model.keypoints import Keypoints

_DIRECTIONS = 24
_HULL_POINTS = 16


def work_left(
    keypoints: Keypoints, target: Keypoints, priorities: jax.Array, turn_weight: jax.Array
) -> jax.Array:
    """The path that all things have yet to travel to their poses in matched `target`.

    Lengths add and are not squared: squares favour the furthest thing at every push, which walks
    all of them into the middle of the table together.
    """
    straight = matching.pose_errors(keypoints, target, turn_weight)
    shared = priorities[interaction.node_pairs(len(priorities))].mean(axis=1)
    return priorities @ straight + shared @ detours(keypoints, target)


def _overlaps(keypoints: Keypoints) -> jax.Array:
    """How far [pairs, directions] the second of each pair is from lying wholly beyond the first."""
    angles = np.arange(_DIRECTIONS, dtype=np.float32) * 2 * np.pi / _DIRECTIONS
    hulls = keypoints._replace(outline=keypoints.outline[:, :_HULL_POINTS])
    x, y = contacts.outline_coordinates(hulls)
    reach = jnp.max(x[..., None] * np.cos(angles) + y[..., None] * np.sin(angles), axis=1)
    first, second = interaction.node_pairs(len(reach)).T
    return reach[first] + jnp.roll(reach, _DIRECTIONS // 2, axis=1)[second]


def detours(keypoints: Keypoints, target: Keypoints) -> jax.Array:
    """How much further [pairs] each two things must travel to get round one another.

    The line that parts them now has to swing to one that parts them in the target, one way round
    or the other. By Cauchy's formula the extra path is the overlap summed over that swing.
    """
    now, wanted = _overlaps(keypoints), _overlaps(target)
    wanted -= jnp.maximum(wanted.min(axis=1, keepdims=True), 0)
    blocked = jnp.maximum(jnp.minimum(now, wanted), 0) * 2 * np.pi / _DIRECTIONS
    start, end = now.argmin(axis=1, keepdims=True), wanted.argmin(axis=1, keepdims=True)
    one_way = (jnp.arange(_DIRECTIONS) - end) % _DIRECTIONS <= (start - end) % _DIRECTIONS
    shorter = jnp.minimum(jnp.sum(blocked * one_way, axis=1), jnp.sum(blocked * ~one_way, axis=1))
    return shorter * target.present[interaction.node_pairs(len(target.present))].all(axis=1)
