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
    x, y = contacts.outline_coordinates(
        things._replace(outline=things.outline[:, :_OUTLINE_POINTS])
    )
    corners = [_step_back(model, things, place) for place in (start, end)]
    corners = jnp.vstack([*corners, _rings(x, y, radius + 1.1 * margin)])
    nodes = jnp.vstack([start, end, jnp.clip(corners, model.bounds.low[:2], model.bounds.high[:2])])

    # The tool starts and ends against a thing, so the margin shrinks towards both.
    ends = [jnp.hypot(x - place[0], y - place[1]) for place in (start, end)]
    needed = jnp.minimum(
        radius + margin,
        jnp.minimum(*(each.min() - 0.1 * margin + _FLARE * (each - each.min()) for each in ends)),
    )
    needed, x, y = (each.ravel() for each in (needed * things.present[:, None], x, y))
    first, second = np.triu_indices(len(nodes), 1)
    legs = nodes[second] - nodes[first]
    lengths, (cos, sin) = geometry.length(legs), geometry.unit(legs).T[..., None]
    x, y = x - nodes[first, :1], y - nodes[first, 1:]
    along = jnp.clip(x * cos + y * sin, 0, lengths[:, None])
    grazes = jnp.max(needed - jnp.sqrt((x - along * cos) ** 2 + (y - along * sin) ** 2), axis=1)
    prices = lengths + _GRAZE_PRICE * jnp.maximum(grazes, 0) + 0.2 * margin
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
