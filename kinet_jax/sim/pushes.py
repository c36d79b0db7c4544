"""Random pushes for training data."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from kinet_jax.sim import geometry

LENGTHS = (0.01, 0.05)
CLEARANCES = (0.01, 0.03)  # From the rod's centre to the chosen object, at the start.

_COLLIDING_SHARE = 0.25
_KEEP_WITHIN = 0.21  # An object beyond this is pushed only inwards.
_CANDIDATES = 12


def random_pushes(
    boxes: np.ndarray,
    poses: np.ndarray,
    rngs: Sequence[np.random.Generator],
    directions: Literal["aimed", "uniform"] = "aimed",
) -> np.ndarray:
    """One push (start x, start y, end x, end y) for each of B tables, float32 [B, 4] in metres.

    Each table draws from its own generator, so its pushes do not depend on the other tables.
    """
    pushes = np.empty((len(rngs), 4), np.float32)
    pending = np.arange(len(rngs))
    while pending.size:
        draws = np.stack([rngs[table].random((8, _CANDIDATES)) for table in pending.tolist()], 1)
        candidates, valid = _propose(boxes[pending], poses[pending], draws, directions == "aimed")
        pushes[pending] = candidates[np.arange(len(pending)), valid.argmax(-1)]
        pending = pending[~valid.any(-1)]
    return pushes


def _propose(
    boxes: np.ndarray, poses: np.ndarray, draws: np.ndarray, aimed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Maps uniform draws [8, B, C] to candidate pushes [B, C, 4] and their validity [B, C]."""
    kind, which, *numbers = draws
    tables, count = np.arange(len(poses))[:, None], poses.shape[1]
    # All of a table's candidates are of one kind, so that rejection does not shift the shares.
    colliding = (kind[:, :1] < _COLLIDING_SHARE) & (aimed and count > 1)
    pair, first = _closest_pair(poses), (which < 0.5).astype(int)
    pushed = np.where(colliding, pair[tables, first], (which * count).astype(int))
    own_boxes, own_poses = boxes[tables, pushed], poses[tables, pushed]
    x, y, heading, length = np.where(
        colliding,
        _towards_other(own_boxes, own_poses, poses[tables, pair[tables, 1 - first]], numbers),
        _from_outline(geometry.outline(boxes, poses)[tables, pushed], numbers, aimed),
    )
    start, direction = np.stack([x, y], -1), geometry.unit(heading)

    distances = geometry.signed_distance(start, boxes, poses)
    own_distance = np.take_along_axis(distances, pushed[..., None], -1)[..., 0]
    valid = (distances.min(-1) >= CLEARANCES[0]) & (own_distance <= CLEARANCES[1])
    centre = own_poses[..., :2]
    outwards = ((np.abs(centre) > _KEEP_WITHIN) & (direction * centre > 0)).any(-1)
    return np.concatenate([start, start + direction * length[..., None]], -1), valid & ~outwards


def _from_outline(outline: np.ndarray, numbers: list[np.ndarray], aimed: bool) -> np.ndarray:
    """Start x, start y, heading and length [4, ...] of pushes from all round an outline."""
    around, slant, away, aim, spread, length = numbers
    target, normal = _point_on_outline(outline, around)
    bearing = normal + np.radians(75) * (2 * slant - 1)
    # Near starts are favoured, because a short push from afar touches nothing.
    start = target + geometry.unit(bearing) * np.interp(away**1.5, (0, 1), CLEARANCES)[..., None]
    heading = bearing + np.pi + np.radians(40) * (aim - spread) if aimed else 2 * np.pi * aim
    return np.stack([start[..., 0], start[..., 1], heading, np.interp(length, (0, 1), LENGTHS)])


def _towards_other(
    boxes: np.ndarray, pose: np.ndarray, other_pose: np.ndarray, numbers: list[np.ndarray]
) -> np.ndarray:
    """As `_from_outline`, for mostly long pushes that drive an object towards another."""
    _, slant, away, aim, spread, length = numbers
    towards = _angle(other_pose[..., :2] - pose[..., :2])
    radius = np.linalg.norm(np.abs(boxes[..., :2]) + boxes[..., 2:] / 2, axis=-1).max(-1)
    back = CLEARANCES[0] + away * (radius + CLEARANCES[0])
    bearing = towards + np.radians(30) * (2 * slant - 1)
    start = pose[..., :2] - geometry.unit(bearing) * back[..., None]
    heading = towards + np.radians(30) * (aim - spread)
    length = np.interp(length**0.3, (0, 1), LENGTHS)
    return np.stack([start[..., 0], start[..., 1], heading, length])


def _closest_pair(poses: np.ndarray) -> np.ndarray:
    """The indices [B, 2] of the two objects whose centres are nearest."""
    centres, count = poses[..., :2], poses.shape[1]
    apart = np.linalg.norm(centres[:, None] - centres[:, :, None], axis=-1)
    apart = np.where(np.eye(count), np.inf, apart).reshape(len(poses), -1)
    return np.stack(np.divmod(apart.argmin(-1), count), -1)


def _point_on_outline(outline: np.ndarray, fraction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The point [..., 2] a fraction of the way round outlines [..., V, 2], and its normal angle."""
    edges = np.roll(outline, -1, -2) - outline
    lengths = np.linalg.norm(edges, axis=-1)
    ends = lengths.cumsum(-1)
    travelled = fraction[..., None] * ends[..., -1:]
    covered = np.clip((travelled - ends + lengths) / np.maximum(lengths, 1e-12), 0, 1)
    point = outline[..., 0, :] + (covered[..., None] * edges).sum(-2)
    current = (ends > travelled).argmax(-1)[..., None]
    return point, np.take_along_axis(_angle(edges), current, -1)[..., 0] - np.pi / 2


def _angle(vectors: np.ndarray) -> np.ndarray:
    return np.arctan2(vectors[..., 1], vectors[..., 0])
