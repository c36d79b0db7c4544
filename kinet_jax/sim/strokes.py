"""Cuts a push down to the part that needs simulating."""

from typing import NamedTuple

import numpy as np

from kinet_jax.sim import geometry

# No point of a pushed object moves more than about twice as far as the rod does.
_LEVERAGE = 2.0


class Stroke(NamedTuple):
    """The rod's path from its first contact on."""

    start: np.ndarray  # [B, 2]
    direction: np.ndarray  # [B, 2], a unit vector.
    length: np.ndarray  # [B]; zero for a push that moves nothing.
    reachable: np.ndarray  # bool [B, N]: the objects that it may move, directly or through others.


def plan_stroke(boxes: np.ndarray, poses: np.ndarray, pushes: np.ndarray) -> Stroke:
    """The strokes of pushes [B, 4] on tables of boxes [B, N, parts, 4] at poses [B, N, 3]."""
    start, path = pushes[:, :2], pushes[:, 2:] - pushes[:, :2]
    length = np.linalg.norm(path, axis=-1)
    direction = path / np.maximum(length, 1e-12)[:, None]
    clear = geometry.signed_distance(start[:, None], boxes, poses).min(-1) >= geometry.ROD_RADIUS
    travel = geometry.free_travel(start, direction, boxes, poses)
    travel = np.minimum(np.where(clear, travel, np.inf), length[:, None])

    # Each gap between objects uses up some of the motion that is passed along a chain.
    motion = _LEVERAGE * (length[:, None] - travel)
    gaps = np.maximum(geometry.separation(boxes, poses), 0)
    for _ in range(poses.shape[1] - 1):
        motion = np.maximum(motion, (motion[:, None] - gaps).max(-1))
    skipped = travel.min(-1)
    return Stroke(start + direction * skipped[:, None], direction, length - skipped, motion > 0)
