"""How much pushing is left to do: the cost that GraphMPC lowers."""

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.model import contacts, geometry, interaction, matching
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model

_DIRECTIONS = 24
_HULL_POINTS = 16
_MARGIN = 2.0  # Pixels.
_SPILL_PRICE = 3.0


def work_left(
    keypoints: Keypoints, target: Keypoints, priorities: jax.Array, turn_weight: jax.Array
) -> jax.Array:
    """The path that all things have yet to travel to their poses in matched `target`.

    Lengths add and are not squared: squares favour the furthest thing at every push, which walks
    all of them into the middle of the table together.
    """
    straight = matching.pose_errors(keypoints, target, turn_weight)
    shared = priorities[interaction.node_pairs(len(priorities))].mean(axis=1)
    return jnp.sum(priorities * straight) + jnp.sum(shared * detours(keypoints, target))


def spill(model: Model, keypoints: Keypoints, target: Keypoints) -> jax.Array:
    """The price of things that stray out of sight or out of reach, further than their goals."""
    bounds, pixel = model.bounds, model.calibration.pixel

    def out_of_sight(nodes: Keypoints) -> jax.Array:
        pixels = model.calibration.pixels(_hulls(nodes).outline_places())
        return pixel * (_beyond(pixels, 0, bounds.picture - 1).max(axis=1) + _MARGIN)

    def out_of_reach(nodes: Keypoints) -> jax.Array:
        room = bounds.longest + bounds.clearance  # For the tool to get behind it.
        return jnp.maximum(_beyond(nodes.position, bounds.low[:2], bounds.high[:2]) + room, 0)

    # A goal that the picture cuts off reaches out of it by an unknown length.
    unseen = out_of_sight(keypoints) * (out_of_sight(target) < 0)
    excess = jnp.maximum(unseen, out_of_reach(keypoints) - out_of_reach(target))
    return _SPILL_PRICE * jnp.sum(keypoints.present * jnp.maximum(excess, 0))


def _beyond(points: jax.Array, low: jax.Array | float, high: jax.Array) -> jax.Array:
    """How far points [..., 2] lie outside a box; negative inside."""
    return jnp.maximum(low - points, points - high).max(axis=-1)


def _hulls(keypoints: Keypoints) -> Keypoints:
    return keypoints._replace(outline=keypoints.outline[:, :_HULL_POINTS])


def _overlaps(keypoints: Keypoints) -> jax.Array:
    """How far [pairs, directions] the second of each pair is from lying wholly beyond the first."""
    angles = np.arange(_DIRECTIONS, dtype=np.float32) * 2 * np.pi / _DIRECTIONS
    x, y = contacts.outline_coordinates(_hulls(keypoints))
    reach = -geometry.least(-x[..., None] * np.cos(angles) - y[..., None] * np.sin(angles), axis=1)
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
