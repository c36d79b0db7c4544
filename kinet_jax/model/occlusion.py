"""Keeps a thing's whole shape while part of it is hidden, by fitting what is still seen."""

import jax
import jax.numpy as jnp

from kinet_jax.model import geometry, matching
from kinet_jax.model.keypoints import Keypoints

_ITERATIONS = 5
# In pixels: an outline's noise, and the mean miss of a shape that is not the one in the picture.
_NOISE = 0.4
_MISFIT = 0.6
_DAMPING = 0.3  # In outline points. It holds still the turn of a round thing.


def _fit(
    node: Keypoints, points: jax.Array, visible: jax.Array, pixel: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The pose [3] near its own that lays one outline on points [P, 2], and the mean miss."""
    (x, y), (normal_x, normal_y) = node.outline.T, node.normals.T
    # How far a unit of each twist moves each point of the outline outwards.
    slopes = jnp.stack([normal_x, normal_y, (x * normal_y - y * normal_x) / node.radius], axis=1)

    def improve(pose: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        local = geometry.rotate(points - pose[:2], -pose[2])
        nearest = jnp.argmin((local[:, :1] - x) ** 2 + (local[:, 1:] - y) ** 2, axis=1)
        misses = jnp.sum((local - node.outline[nearest]) * node.normals[nearest], axis=1)
        rows = slopes[nearest]
        weighted = rows * (visible / (1 + (misses / (_NOISE * pixel)) ** 2))[:, None]
        normal_matrix = jnp.sum(weighted[:, :, None] * rows[:, None], 0) + _DAMPING * jnp.eye(3)
        twist = jnp.linalg.solve(normal_matrix, jnp.sum(weighted * misses[:, None], axis=0))
        change = jnp.append(geometry.rotate(twist[:2], pose[2]), twist[2] / node.radius)
        return pose + change, jnp.sum(visible * jnp.abs(misses)) / (visible.sum() + 1e-6) / pixel

    pose, misses = jax.lax.scan(improve, jnp.append(node.position, node.angle), length=_ITERATIONS)
    return pose, misses[-1]


def carry_over(
    known: Keypoints, seen: Keypoints, hidden: jax.Array, pixel: jax.Array, nearby: bool
) -> tuple[Keypoints, jax.Array]:
    """The `seen` keypoints in the order and angles of `known` ones, and which [K] are those.

    A thing keeps its known shape if any point [K, P] of its seen outline is where it is `hidden`.
    """
    matched, partners = matching.pair(known, seen, nearby)
    seen, visible = seen.take(partners), ~hidden[partners]
    points = seen.outline_places()
    # Moments misread the turn of a shape with a bite out of it, so a second start has no turn.
    starts = jax.tree.map(lambda *both: jnp.stack(both), known, matched)
    fit = jax.vmap(jax.vmap(_fit, (0, 0, 0, None)), (0, None, None, None))
    poses, misses = fit(starts, points, visible, pixel)
    unturned = misses[0] < misses[1] * (1.2 if nearby else 0)
    pose = jnp.where(unturned[:, None], poses[0], poses[1])
    fitted = matched._replace(position=pose[:, :2], angle=pose[:, 2])
    fits = matched.present & (jnp.where(unturned, misses[0], misses[1]) < _MISFIT)
    keep = fits & ~visible.all(axis=1)
    renewed = seen.at_angle(jnp.where(fits, fitted.angle, matched.angle))
    return jax.tree.map(lambda old, new: jnp.where(keep, old.T, new.T).T, fitted, renewed), fits
