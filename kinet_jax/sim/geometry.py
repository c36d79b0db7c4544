"""Footprints of objects on the table, in NumPy.

`boxes` [..., N, parts, 4] and `poses` [..., N, 3] are as in `data.store.Truth`. Leading axes
broadcast, and lengths are in metres.
"""

import numpy as np

OBJECT_HEIGHT = 0.03
ROD_RADIUS = 0.005

_CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def rotate(vectors: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Turns vectors [..., 2] anticlockwise by angles [...]."""
    x, y, cos, sin = vectors[..., 0], vectors[..., 1], np.cos(angles), np.sin(angles)
    return np.stack([cos * x - sin * y, sin * x + cos * y], -1)


def corners(boxes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Each part's corners on the table, anticlockwise: [..., N, parts, 4, 2]."""
    poses = poses[..., None, None, :]
    return poses[..., :2] + rotate(_local_corners(boxes), poses[..., 2])


def outline(boxes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The anticlockwise outline [..., N, 8, 2] of objects whose second part abuts the first's +x.

    Where the parts are flush, two vertices coincide.
    """
    points = corners(boxes, poses)
    return points[..., [0, 0, 1, 1, 1, 1, 0, 0], [0, 1, 0, 1, 2, 3, 2, 3], :]


def signed_distance(points: np.ndarray, boxes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """From points [..., P, 2] to each object, [..., P, N]; negative inside a part."""
    x, y = np.moveaxis(_in_part_frames(points, boxes, poses), -1, 0)
    beyond_x = np.abs(x) - boxes[..., None, :, :, 2] / 2
    beyond_y = np.abs(y) - boxes[..., None, :, :, 3] / 2
    outside = np.sqrt(np.maximum(beyond_x, 0) ** 2 + np.maximum(beyond_y, 0) ** 2)
    return (outside + np.minimum(np.maximum(beyond_x, beyond_y), 0)).min(-1)


def separation(boxes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The widest gap along any side's normal between each pair of objects, [..., N, N].

    It is negative exactly where they overlap, never more than their distance, and infinite on
    the diagonal.
    """
    points = corners(boxes, poses)
    *batch, count, parts = points.shape[:-2]
    local = _in_part_frames(points.reshape(*batch, -1, 2), boxes, poses)
    local = local.reshape(*batch, count, parts, 4, count, parts, 2)
    beyond = np.maximum(local.min(-4), -local.max(-4)) - boxes[..., None, None, :, :, 2:] / 2
    gaps = np.maximum(beyond[..., 0], beyond[..., 1])
    gaps = np.maximum(gaps, gaps.swapaxes(-4, -2).swapaxes(-3, -1)).min((-3, -1))
    return np.where(np.eye(count, dtype=bool), np.inf, gaps)


def free_travel(
    starts: np.ndarray, directions: np.ndarray, boxes: np.ndarray, poses: np.ndarray
) -> np.ndarray:
    """How far the rod goes from starts [..., 2] along unit directions before each object, [..., N].

    It is infinite for an object that the rod passes. The rod must start clear of all objects.
    """
    origin = _in_part_frames(starts[..., None, :], boxes, poses)[..., 0, :, :, None, :]
    heading = rotate(directions[..., None, :], -poses[..., 2])[..., None, None, :]
    half = boxes[..., None, 2:] / 2

    # A part grown by the rod's radius is two rectangles and four discs.
    grown = half + ROD_RADIUS * np.eye(2)
    pace = 1 / np.where(np.abs(heading) < 1e-12, 1e-12, heading)
    enters = (-origin * pace - grown * np.abs(pace)).max(-1)
    leaves = (-origin * pace + grown * np.abs(pace)).min(-1)
    to_sides = np.where((enters <= leaves) & (leaves > 0), enters, np.inf).min(-1)

    offsets = half * _CORNER_SIGNS - origin
    along = (offsets * heading).sum(-1)
    half_chord_squared = ROD_RADIUS**2 - (offsets**2).sum(-1) + along**2
    enters = along - np.sqrt(np.abs(half_chord_squared))
    to_corners = np.where((half_chord_squared > 0) & (along > 0), enters, np.inf).min(-1)
    return np.minimum(to_sides, to_corners).min(-1)


def _local_corners(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., None, :2] + _CORNER_SIGNS * boxes[..., None, 2:] / 2


def _in_part_frames(points: np.ndarray, boxes: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Points [..., P, 2] as seen from the centre of each part, [..., P, N, parts, 2]."""
    poses = poses[..., None, :, :]
    local = rotate(points[..., None, :] - poses[..., :2], -poses[..., 2])
    return local[..., None, :] - boxes[..., None, :, :, :2]
