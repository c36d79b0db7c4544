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
        draws = np.stack([rngs[table].random((8, _CANDIDATES)) for table in pending], 1)
        candidates, valid = _propose(boxes[pending], poses[pending], draws, directions == "aimed")
        pushes[pending] = candidates[np.arange(len(pending)), valid.argmax(-1)]
        pending = pending[~valid.any(-1)]
    return pushes


def _propose(
    boxes: np.ndarray, poses: np.ndarray, draws: np.ndarray, aimed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Maps uniform draws [8, B, C] to candidate pushes [B, C, 4] and their validity [B, C]."""
    kind, which, around, slant, away, aim, spread, length = draws
    tables, count = np.arange(len(poses))[:, None], poses.shape[1]
    # All of a table's candidates are of one kind, so that rejection does not shift the shares.
    colliding = (kind[:, :1] < _COLLIDING_SHARE) & (aimed and count > 1)
    centres = poses[..., :2]
    apart = np.linalg.norm(centres[:, None] - centres[:, :, None], axis=-1) + np.eye(count)
    pair = np.stack(np.divmod(apart.reshape(len(poses), -1).argmin(-1), count), -1)
    first = (which < 0.5).astype(int)
    pushed = np.where(colliding, pair[tables, first], (which * count).astype(int))
    centre = centres[tables, pushed]

    target, normal = _point_on_outline(geometry.outline(boxes, poses)[tables, pushed], around)
    bearing = normal + np.radians(75) * (2 * slant - 1)
    start = target + _unit(bearing) * np.interp(away**1.5, (0, 1), CLEARANCES)[..., None]
    heading = bearing + np.pi + np.radians(40) * (aim - spread) if aimed else 2 * np.pi * aim

    towards = _angle(centres[tables, pair[tables, 1 - first]] - centre)
    behind = centre - _unit(towards + np.radians(30) * (2 * slant - 1)) * _reach(
        boxes[tables, pushed], away
    )
    start = np.where(colliding[..., None], behind, start)
    heading = np.where(colliding, towards + np.radians(30) * (aim - spread), heading)
    length = np.interp(np.where(colliding, length**0.3, length), (0, 1), LENGTHS)

    distances = geometry.signed_distance(start, boxes, poses)
    own_distance = np.take_along_axis(distances, pushed[..., None], -1)[..., 0]
    valid = (distances.min(-1) >= CLEARANCES[0]) & (own_distance <= CLEARANCES[1])
    outwards = (np.abs(centre) > _KEEP_WITHIN) & (_unit(heading) * centre > 0)
    end = start + _unit(heading) * length[..., None]
    return np.concatenate([start, end], -1), valid & ~outwards.any(-1)


def _reach(boxes: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    """Distances [..., 1] from an object's centre that span every allowed start."""
    radius = np.linalg.norm(np.abs(boxes[..., :2]) + boxes[..., 2:] / 2, axis=-1).max(-1)
    return (CLEARANCES[0] + fraction * (radius + CLEARANCES[0]))[..., None]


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


def _unit(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], -1)


def _angle(vectors: np.ndarray) -> np.ndarray:
    return np.arctan2(vectors[..., 1], vectors[..., 0])
