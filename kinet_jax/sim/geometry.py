"""Footprints of objects on the table, for NumPy or JAX arrays.

`boxes` [..., N, parts, 4] and `poses` [..., N, 3] are as in `data.store.Truth`. Leading axes
broadcast, and lengths are in metres.
"""

import numpy as np

from kinet_jax.sim.arrays import Array, namespace

OBJECT_HEIGHT = 0.03
ROD_RADIUS = 0.005

_CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def rotate(vectors: Array, angles: Array) -> Array:
    """Turns vectors [..., 2] anticlockwise by angles [...]."""
    xp = namespace(vectors, angles)
    x, y, cos, sin = vectors[..., 0], vectors[..., 1], xp.cos(angles), xp.sin(angles)
    return xp.stack([cos * x - sin * y, sin * x + cos * y], -1)


def unit(angles: Array) -> Array:
    """The unit vectors [..., 2] at angles [...]."""
    xp = namespace(angles)
    return xp.stack([xp.cos(angles), xp.sin(angles)], -1)


def corners(boxes: Array, poses: Array) -> Array:
    """Each part's corners on the table, anticlockwise: [..., N, parts, 4, 2]."""
    poses = poses[..., None, None, :]
    local = boxes[..., None, :2] + _CORNER_SIGNS * boxes[..., None, 2:] / 2
    return poses[..., :2] + rotate(local, poses[..., 2])


def outline(boxes: Array, poses: Array) -> Array:
    """The anticlockwise outline [..., N, 8, 2] of objects whose second part abuts the first's +x.

    Where the parts are flush, two vertices coincide.
    """
    points = corners(boxes, poses)
    return points[..., [0, 0, 1, 1, 1, 1, 0, 0], [0, 1, 0, 1, 2, 3, 2, 3], :]


def side_parts(boxes: Array) -> Array:
    """The part, 0 or 1, that owns the side from each vertex of `outline` on: [..., N, 8]."""
    wider = boxes[..., 3].argmax(-1)[..., None]  # It owns the two shoulders at the joint.
    return np.array([0, 0, 1, 1, 1, 0, 0, 0]) + wider * np.array([0, 1, 0, 0, 0, 1, 0, 0])


def signed_distance(points: Array, boxes: Array, poses: Array) -> Array:
    """From points [..., P, 2] to each object, [..., P, N]; negative inside a part."""
    xp = namespace(points, boxes, poses)
    x, y = xp.moveaxis(_in_part_frames(points, boxes, poses), -1, 0)
    beyond_x = xp.abs(x) - boxes[..., None, :, :, 2] / 2
    beyond_y = xp.abs(y) - boxes[..., None, :, :, 3] / 2
    outside = xp.sqrt(xp.maximum(beyond_x, 0) ** 2 + xp.maximum(beyond_y, 0) ** 2)
    return (outside + xp.minimum(xp.maximum(beyond_x, beyond_y), 0)).min(-1)


def separation(boxes: Array, poses: Array) -> Array:
    """The widest gap along any side's normal between each pair of objects, [..., N, N].

    It is negative exactly where they overlap, never more than their distance, and infinite on
    the diagonal.
    """
    xp = namespace(boxes, poses)
    points = corners(boxes, poses)
    *batch, count, parts = points.shape[:-2]
    local = _in_part_frames(points.reshape(*batch, -1, 2), boxes, poses)
    local = local.reshape(*batch, count, parts, 4, count, parts, 2)
    beyond = xp.maximum(local.min(-4), -local.max(-4)) - boxes[..., None, None, :, :, 2:] / 2
    gaps = xp.maximum(beyond[..., 0], beyond[..., 1])
    gaps = xp.maximum(gaps, gaps.swapaxes(-4, -2).swapaxes(-3, -1)).min((-3, -1))
    return xp.where(np.eye(count, dtype=bool), np.inf, gaps)


def free_travel(starts: Array, directions: Array, boxes: Array, poses: Array) -> Array:
    """How far the rod goes from starts [..., 2] along unit directions before each object, [..., N].

    It is infinite for an object that the rod passes. It is negative for one that the rod already
    overlaps, unless it is moving off a corner.
    """
    xp = namespace(starts, directions, boxes, poses)
    origin = _in_part_frames(starts[..., None, :], boxes, poses)[..., 0, :, :, None, :]
    heading = rotate(directions[..., None, :], -poses[..., 2])[..., None, None, :]
    half = boxes[..., None, 2:] / 2

    # A part grown by the rod's radius is two rectangles and four discs.
    grown = half + ROD_RADIUS * np.eye(2)
    pace = 1 / xp.where(xp.abs(heading) < 1e-12, 1e-12, heading)
    enters = (-origin * pace - grown * xp.abs(pace)).max(-1)
    leaves = (-origin * pace + grown * xp.abs(pace)).min(-1)
    to_sides = xp.where((enters <= leaves) & (leaves > 0), enters, np.inf).min(-1)

    offsets = half * _CORNER_SIGNS - origin
    along = (offsets * heading).sum(-1)
    half_chord_squared = ROD_RADIUS**2 - (offsets**2).sum(-1) + along**2
    enters = along - xp.sqrt(xp.abs(half_chord_squared))
    to_corners = xp.where((half_chord_squared > 0) & (along > 0), enters, np.inf).min(-1)
    return xp.minimum(to_sides, to_corners).min(-1)


def _in_part_frames(points: Array, boxes: Array, poses: Array) -> Array:
    """Points [..., P, 2] as seen from the centre of each part, [..., P, N, parts, 2]."""
    poses = poses[..., None, :, :]
    local = rotate(points[..., None, :] - poses[..., :2], -poses[..., 2])
    return local[..., None, :] - boxes[..., None, :, :, :2]
