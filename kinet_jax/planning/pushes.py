"""Pushes as the planner searches them: relative to the thing that they are meant to move.

A control is (keypoint, heading, offset across the thing from -1 to 1, log of the depth as a share
of the longest push). Nearly every control hits its thing, and nearby controls act alike.
"""

import jax
import jax.numpy as jnp

from kinet_jax.model import contacts, geometry
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model

LOW = (0.0, -jnp.inf, -1.0, -6.0)
HIGH = (jnp.inf, jnp.inf, 1.0, 0.0)
SPREAD = (0.0, 0.3, 0.2, 0.3)
# Starts that are tried, in clearances before the first touch.
_RUN_UPS = (1.1, 1.5, 2.3)
_IDLE_GRID = 5


def _seen_free(model: Model, occupied: jax.Array, places: jax.Array) -> jax.Array:
    """Whether the camera shows bare table under the tool at places [N, 2].

    Outlines are not enough: a thing may reach out of the picture, or behind another.
    """
    ring = geometry.direction(jnp.arange(6) * jnp.pi / 3)
    reach = model.calibration.tool_radius + 0.3 * model.calibration.pixel
    pixels = model.calibration.pixels(places[:, None] + reach * ring)
    in_view = jnp.all((pixels >= 0.5) & (pixels <= model.bounds.picture - 1.5), axis=2)
    return jnp.all(in_view & (geometry.sample(occupied, pixels) < 0.5), axis=1)


def to_push(
    model: Model, keypoints: Keypoints, occupied: jax.Array, control: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The push [4] that a control stands for, and whether it is in bounds and starts clear."""
    bounds, tool_radius = model.bounds, model.calibration.tool_radius
    node = keypoints.take(control[:1].astype(int))
    heading = geometry.direction(control[1])
    ahead = node._replace(position=jnp.zeros((1, 2)), angle=node.angle - control[1])
    across = contacts.outline_coordinates(ahead)[1]
    offset = across.min() + (control[2] + 1) / 2 * (across.max() - across.min())
    ahead = ahead._replace(position=jnp.array([[0, -offset]]))
    touch = jnp.nan_to_num(contacts.first_touch(ahead, tool_radius)[0], posinf=0)

    end = touch + bounds.longest * jnp.exp(control[3])
    starts = touch + tool_radius - bounds.clearance * jnp.array(_RUN_UPS)
    starts = jnp.minimum(starts, end - bounds.shortest)
    along = jnp.stack([starts, jnp.minimum(end, starts + bounds.longest)], axis=-1)
    line = node.position[0] + geometry.turn(jnp.array([0, offset]), heading)
    pushes = (line + along[..., None] * heading).reshape(-1, 4)

    room = jax.vmap(contacts.clearance, (None, 0))(keypoints, pushes[:, :2])
    in_bounds = jnp.all((pushes >= bounds.low) & (pushes <= bounds.high), axis=1)
    allowed = in_bounds & (room >= bounds.clearance) & _seen_free(model, occupied, pushes[:, :2])
    return pushes[jnp.argmax(allowed)], allowed.any() & node.present[0]


def idle_push(model: Model, keypoints: Keypoints, occupied: jax.Array) -> jax.Array:
    """A shortest push, in bounds and as far from every thing as a coarse grid allows."""
    bounds = model.bounds
    low = jnp.maximum(bounds.low[:2], bounds.low[2:])
    high = jnp.minimum(bounds.high[:2], bounds.high[2:])
    grid = (geometry.pixel_grid(_IDLE_GRID, _IDLE_GRID).reshape(-1, 2) + 0.3) / (_IDLE_GRID - 0.5)
    starts = low + grid * (high - low)
    room = jax.vmap(contacts.clearance, (None, 0))(keypoints, starts)
    start = starts[jnp.argmax(jnp.where(_seen_free(model, occupied, starts), room, -jnp.inf))]
    end = start + bounds.shortest * geometry.unit((low + high) / 2 - start)
    return jnp.clip(jnp.concatenate([start, end]), bounds.low, bounds.high)


def guess_controls(
    model: Model,
    keypoints: Keypoints,
    target: Keypoints,
    errors: jax.Array,
    shape: tuple[int, int],
    key: jax.Array,
) -> jax.Array:
    """Controls [*shape, 4] that favour the keypoints with the largest `errors` [K]."""
    choice_key, uniform_key = jax.random.split(key)
    shares = keypoints.present * (errors / (errors.max() + 1e-30) + 0.05)
    node = jax.random.categorical(choice_key, jnp.log(shares + 1e-30), shape=shape)
    swing, focus, offset, depth = jax.random.uniform(uniform_key, (4, *shape), minval=-1)
    to_goal = (target.position - keypoints.position)[node]
    heading = jnp.arctan2(to_goal[..., 1], to_goal[..., 0]) + swing * jnp.where(
        focus > 0, 0.6, jnp.pi
    )
    wanted = jnp.maximum(errors[node], 0.3 * errors.max()) + 0.2 * model.calibration.pixel
    reach = jnp.log(jnp.minimum(wanted / model.bounds.longest, 1.5))
    return jnp.stack([node, heading, offset, reach + 0.7 * depth], axis=-1)
