"""The graph's geometry: where the tool and the outlines of keypoints come nearest."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.model import geometry
from kinet_jax.model.keypoints import Keypoints

_COARSE_POINTS = 16
_ROUNDING = 1 + 2e-6
# In grains.
_STATIONS = np.array([[-4], [-1.35], [1.35], [4]], np.float32)
_STATION_WIDTH = 2.1


class Contact(NamedTuple):
    place: jax.Array  # [2]: on the outline.
    normal: jax.Array  # [2]: outwards.
    flatness: jax.Array  # []: 1 on a straight side, less at a corner.


def touch(node: Keypoints, probe: jax.Array) -> Contact:
    """The part of one keypoint's outline that is nearest to the place `probe` [2]."""
    heading = geometry.direction(node.angle)
    local = geometry.seen_along(probe - node.position, heading)
    (x, y), (normal_x, normal_y) = node.outline.T, node.normals.T
    squared = (x - local[0]) ** 2 + (y - local[1]) ** 2
    # Far from a fine outline, rounding alone could otherwise leave no point with any weight.
    nearest = _ROUNDING * geometry.least(jax.lax.stop_gradient(squared))
    weights = jnp.maximum(1 - (squared - nearest) / node.grain**2, 0) ** 2
    sums = geometry.product(jnp.stack([x, y, normal_x, normal_y, jnp.ones_like(x)]), weights)
    place, normal = sums[:2] / sums[4], sums[2:4] / sums[4]
    return Contact(
        node.position + geometry.turn(place, heading),
        geometry.turn(geometry.unit(normal), heading),
        geometry.length(normal),
    )


def relief(node: Keypoints, place: jax.Array, normal: jax.Array) -> jax.Array:
    """The lie of an outline to either side of a contact [12]; `normal` points outwards.

    At each of four stations along the tangent: how much outline there is, how high it stands
    and how it slopes. This shows a corner that is near, or a second point about to touch.
    """
    node, place, normal = jax.lax.stop_gradient((node, place, normal))
    origin = geometry.rotate(place - node.position, -node.angle)
    cos, sin = geometry.rotate(normal, -node.angle)
    (x, y), (normal_x, normal_y) = node.outline.T, node.normals.T
    x, y = (x - origin[0]) / node.grain, (y - origin[1]) / node.grain
    height, along = cos * x + sin * y, cos * y - sin * x
    weights = jnp.maximum(1 - ((along - _STATIONS) ** 2 + 0.5 * height**2) / _STATION_WIDTH**2, 0)
    # Three products with a vector are several times faster on a CPU than one with a matrix. Ones
    # that XLA knew for constant would have it work the weights out a second time.
    values = 1 + 0 * x, height, 2 * (cos * normal_y - sin * normal_x)
    sums = jnp.stack([geometry.product(weights, value) for value in values], axis=1)
    return (sums / (sums[:, :1] + 0.5)).ravel()


def _coarse(node: Keypoints) -> jax.Array:
    few = jax.tree.map(
        lambda field: field[None], node._replace(outline=node.outline[:_COARSE_POINTS])
    )
    return jnp.concatenate(outline_coordinates(few))


def _squared_gaps(first: Keypoints, second: Keypoints) -> jax.Array:
    """From each coarse point of `first` to the nearest one of `second`."""
    (x, y), (other_x, other_y) = _coarse(first), _coarse(second)
    return geometry.least((x - other_x[:, None]) ** 2 + (y - other_y[:, None]) ** 2, axis=0)


def meet(first: Keypoints, second: Keypoints) -> tuple[Contact, Contact]:
    """The nearest parts of two keypoints' outlines."""
    start = _coarse(first)[:, jnp.argmin(_squared_gaps(first, second))]
    on_second = touch(second, jax.lax.stop_gradient(start))
    on_first = touch(first, on_second.place)
    return on_first, touch(second, on_first.place)


def bearing(push: jax.Array) -> jax.Array:
    """The angle of the line from the start of a push to its end."""
    return jnp.arctan2(push[-1] - push[1], push[-2] - push[0])


def in_push_frame(keypoints: Keypoints, push: jax.Array) -> Keypoints:
    """The same keypoints in the frame where a push runs from the origin along x."""
    heading = bearing(push)
    return keypoints._replace(
        position=geometry.rotate(keypoints.position - push[:2], -heading),
        angle=keypoints.angle - heading,
    )


def outline_coordinates(keypoints: Keypoints) -> tuple[jax.Array, jax.Array]:
    """The x and the y [K, P] of `outline_places`, apart, which vectorises far better."""
    cos, sin = jnp.cos(keypoints.angle)[:, None], jnp.sin(keypoints.angle)[:, None]
    x, y = keypoints.outline[..., 0], keypoints.outline[..., 1]
    return (
        keypoints.position[:, :1] + cos * x - sin * y,
        keypoints.position[:, 1:] + sin * x + cos * y,
    )


def first_touch(keypoints: Keypoints, tool_radius: jax.Array) -> jax.Array:
    """Where along x [K] a tool that runs along the x axis first meets each keypoint, or inf."""
    x, y = outline_coordinates(keypoints)
    reach = tool_radius + keypoints.grain[:, None] / 2
    hit = keypoints.present[:, None] & (jnp.abs(y) < reach)
    return geometry.least(jnp.where(hit, x - tool_radius, jnp.inf))


def clearance(keypoints: Keypoints, place: jax.Array) -> jax.Array:
    """The distance from a place [2] to the nearest outline; negative inside a thing."""
    local = geometry.rotate(place - keypoints.position, -keypoints.angle)
    x, y = local[:, :1] - keypoints.outline[..., 0], local[:, 1:] - keypoints.outline[..., 1]
    squared = x**2 + y**2
    outside = x * keypoints.normals[..., 0] + y * keypoints.normals[..., 1] > 0
    without, within = (
        jnp.sqrt(geometry.least(jnp.where(side, squared, jnp.inf))) for side in (outside, ~outside)
    )
    distances = jnp.where(without <= within, without, -within)
    return jnp.where(keypoints.present, distances, jnp.inf).min()


def _squared_reaches(keypoints: Keypoints, push: jax.Array) -> tuple[jax.Array, jax.Array]:
    """To each keypoint [K]: from the line of a push, and from the keypoint nearest to that."""
    x, y = outline_coordinates(in_push_frame(keypoints, push))
    beyond = x - jnp.clip(x, 0, geometry.length(push[-2:] - push[:2]))
    to_path = jnp.where(keypoints.present, geometry.least(beyond**2 + y**2), jnp.inf)
    between = jax.vmap(jax.vmap(_squared_gaps, (None, 0)), (0, None))(keypoints, keypoints)
    nearest = geometry.least(between)
    return to_path, jnp.where(keypoints.present, nearest[jnp.argmin(to_path)], jnp.inf)


def involved(keypoints: Keypoints, push: jax.Array, count: int) -> jax.Array:
    """The indices of the `count` keypoints nearest to a push or to the one that it meets."""
    to_path, to_first = _squared_reaches(keypoints, push)
    nearness = -jnp.minimum(to_path, to_first)
    return jax.lax.top_k(nearness, count)[1] if count > 1 else jnp.argmin(to_path)[None]


def room_around(keypoints: Keypoints, push: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The distance to any other keypoint from the line of a push, and from the one it meets."""
    to_path, to_first = _squared_reaches(keypoints, push)
    other = jnp.arange(len(to_path)) != jnp.argmin(to_path)
    beside, around = (jnp.where(other, each, jnp.inf).min() for each in (to_path, to_first))
    return jnp.sqrt(beside), jnp.sqrt(around)
