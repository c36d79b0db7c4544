"""The way round the things, for a tool that cannot lift."""

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.model import contacts, geometry
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model

MARGIN = 1.6  # Pixels of room that the tool keeps from a thing that it passes.
_HOPS = 8
_CORNERS = 10  # Of the ring round each thing.
_OBSTACLES = 4
_OUTLINE_POINTS = 32
_FLARE = 0.5  # How fast the margin grows with the distance from either end of a route.
_LINING = 0.22  # In radii.
_GRAZE_PRICE = 25.0  # Lengths of detour for each length by which a thing is grazed.


def rough_length(model: Model, node: Keypoints, start: jax.Array, end: jax.Array) -> jax.Array:
    """About how far the tool travels between two places if it goes round one keypoint."""
    first, second = start - node.position, end - node.position
    near, far = jnp.sort(geometry.length(jnp.stack([first, second])))
    along, across = geometry.seen_along(first, geometry.unit(second))
    ring = 1.2 * node.radius + model.calibration.tool_radius + MARGIN * model.calibration.pixel
    return jnp.hypot(far - near, jnp.abs(jnp.arctan2(across, along)) * jnp.maximum(near, ring))


def _rings(x: jax.Array, y: jax.Array, room: jax.Array) -> jax.Array:
    """The corners [K * _CORNERS, 2] of polygons that keep `room` from outlines [K, P]."""
    angles = np.arange(_CORNERS, dtype=np.float32) * 2 * np.pi / _CORNERS
    cos, sin = np.cos(angles), np.sin(angles)
    reach = jnp.max(x[..., None] * cos + y[..., None] * sin, axis=1) + room
    aside = (jnp.roll(reach, -1, axis=1) - reach * cos[1]) / sin[1]
    return jnp.stack([reach * cos - aside * sin, reach * sin + aside * cos], axis=-1).reshape(-1, 2)


def _step_back(model: Model, things: Keypoints, place: jax.Array) -> jax.Array:
    """A place that is clear of the thing which the tool at `place` is against."""
    touches = jax.vmap(contacts.touch, (0, None))(things, place)
    nearest = jnp.argmin(jnp.where(things.present, geometry.length(touches.place - place), jnp.inf))
    return place + MARGIN * model.calibration.pixel * touches.normal[nearest]


def _obstruction(
    model: Model,
    things: Keypoints,
    ends: tuple[jax.Array, ...],
    origins: jax.Array,
    legs: jax.Array,
) -> jax.Array:
    """The detour that it is worth to avoid each of legs [N, 2], on a route between two ends."""
    radius, margin = model.calibration.tool_radius, MARGIN * model.calibration.pixel
    lengths, (cos, sin) = geometry.length(legs), geometry.unit(legs).T[..., None]

    def intrusion(x: jax.Array, y: jax.Array, room: jax.Array) -> jax.Array:
        """How far each leg enters discs [K, P] of radius `room`."""
        room = jnp.broadcast_to(room * things.present[:, None], x.shape).ravel()
        x, y = x.ravel() - origins[:, :1], y.ravel() - origins[:, 1:]
        along = jnp.clip(x * cos + y * sin, 0, lengths[:, None])
        gaps = jnp.sqrt((x - along * cos) ** 2 + (y - along * sin) ** 2)
        return jnp.maximum(jnp.max(room - gaps, axis=1), 0)

    # The tool starts and ends against a thing, so the margin shrinks towards both.
    x, y = contacts.outline_coordinates(things)
    to_ends = [jnp.hypot(x - place[0], y - place[1]) for place in ends]
    flared = [each.min() - 0.1 * margin + _FLARE * (each - each.min()) for each in to_ends]
    grazes = intrusion(x, y, jnp.minimum(radius + margin, jnp.minimum(*flared)))
    # There a leg could slip between two points of an outline, but not between discs inside it.
    lining = _LINING * things.radius[:, None]
    inner = things._replace(outline=things.outline - lining[..., None] * things.normals)
    crossings = intrusion(*contacts.outline_coordinates(inner), lining)
    return _GRAZE_PRICE * (grazes + 20 * crossings)


def find(
    model: Model, things: Keypoints, start: jax.Array, velocity: jax.Array, end: jax.Array
) -> jax.Array:
    """The shortest path [_HOPS + 1, 2] from start to end; it repeats the end once it is there.

    Where there is no free way, it takes the one that grazes least.
    """
    radius, margin = model.calibration.tool_radius, MARGIN * model.calibration.pixel
    detours = geometry.length(things.position - start) + geometry.length(things.position - end)
    count = min(_OBSTACLES, model.config.graph_size + 1, len(detours))
    things = things.take(jax.lax.top_k(jnp.where(things.present, -detours, -jnp.inf), count)[1])
    retreats = [_step_back(model, things, place) for place in (start, end)]
    few = np.s_[:, :_OUTLINE_POINTS]
    things = things._replace(outline=things.outline[few], normals=things.normals[few])
    rings = _rings(*contacts.outline_coordinates(things), radius + 1.1 * margin)
    corners = jnp.clip(jnp.vstack([*retreats, rings]), model.bounds.low[:2], model.bounds.high[:2])
    nodes = jnp.vstack([start, end, corners])

    first, second = np.triu_indices(len(nodes), 1)
    legs = nodes[second] - nodes[first]
    prices = geometry.length(legs) + 0.2 * margin
    prices += _obstruction(model, things, (start, end), nodes[first], legs)
    prices = jnp.zeros((len(nodes),) * 2).at[first, second].set(prices)
    prices += prices.T + jnp.diag(jnp.full(len(nodes), jnp.inf).at[1].set(0))
    # Turning back takes time, which also keeps the tool from dithering between two ways round.
    setting_out = geometry.length(velocity) - jnp.sum(geometry.unit(nodes - start) * velocity, 1)
    prices = prices.at[0].add(setting_out)

    def relax(to_go: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        return (prices + to_go).min(axis=1), (prices + to_go).argmin(axis=1)

    arrived = jnp.full(len(nodes), jnp.inf).at[1].set(0)
    _, choices = jax.lax.scan(relax, arrived, length=_HOPS)
    _, hops = jax.lax.scan(lambda at, best: (best[at], best[at]), jnp.int32(0), choices[::-1])
    return jnp.vstack([start, nodes[hops]])
