"""Cuts a push down to the part that needs simulating."""

from typing import NamedTuple

import numpy as np

from kinet_jax.sim import geometry
from kinet_jax.sim.arrays import Array, namespace

# No point of a pushed object moves more than about twice as far as the rod does.
_LEVERAGE = 2.0


class Stroke(NamedTuple):
    """The rod's path from its first contact on."""

    start: Array  # [B, 2]
    direction: Array  # [B, 2], a unit vector.
    length: Array  # [B]; zero for a push that moves nothing.
    reachable: Array  # bool [B, N]: the objects that it may move, directly or through others.


def plan_stroke(boxes: Array, poses: Array, pushes: Array, lifts: bool = True) -> Stroke:
    """The strokes of pushes [B, 4] on tables of boxes [B, N, parts, 4] at poses [B, N, 3].

    A rod that `lifts` between pushes cannot come down on an object; one that does not may start
    in contact.
    """
    xp = namespace(boxes, poses, pushes)
    start, path = pushes[:, :2], pushes[:, 2:] - pushes[:, :2]
    length = xp.linalg.norm(path, axis=-1)
    direction = path / xp.maximum(length, 1e-12)[:, None]
    travel = geometry.free_travel(start, direction, boxes, poses)
    if lifts:
        clearance = geometry.signed_distance(start[:, None], boxes, poses).min(-1)
        travel = xp.where(clearance >= geometry.ROD_RADIUS, travel, np.inf)
    travel = xp.minimum(xp.maximum(travel, 0), length[:, None])

    # Each gap between objects uses up some of the motion that is passed along a chain.
    motion = _LEVERAGE * (length[:, None] - travel)
    gaps = xp.maximum(geometry.separation(boxes, poses), 0)
    for _ in range(poses.shape[1] - 1):
        motion = xp.maximum(motion, (motion[:, None] - gaps).max(-1))
    skipped = travel.min(-1)
    return Stroke(start + direction * skipped[:, None], direction, length - skipped, motion > 0)
