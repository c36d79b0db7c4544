"""How near objects are to their goals, on true poses, with 95% intervals over trials.

`boxes` [B, N, parts, 4] and poses [B, N, 3] are as in `data.store.Truth`, in metres. Results are
in millimetres.
"""

from typing import TypedDict

import numpy as np
from scipy import stats

from kinet_jax.sim import geometry

MM = 1000.0  # In a metre.
PLACED_MM = 10.0
POSED_MM = 5.0
POSED_IOU = 0.85

_RESAMPLES = 2000
_IOU_POINTS = 2**13  # Gives an IoU to about 0.003.


class Estimate(TypedDict):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


def mean(values: np.ndarray, where: np.ndarray | bool = True) -> Estimate:
    """The mean of values [B, ...] that `where` selects, of which there must be some.

    The interval resamples whole rows, since what happens within a trial is not independent.
    """
    where = np.broadcast_to(where, values.shape).reshape(len(values), -1)
    sums = np.where(where, values.reshape(where.shape), 0).sum(axis=1, dtype=float)
    counts = where.sum(axis=1)
    sums, counts = sums[counts > 0], counts[counts > 0]
    rows = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    low, high = np.quantile(sums[rows].sum(axis=1) / counts[rows].sum(axis=1), [0.025, 0.975])
    return Estimate(value=float(sums.sum() / counts.sum()), low=float(low), high=float(high))


def root_mean_square(values: np.ndarray) -> Estimate:
    """As `mean`, for the RMS of values [B, ...]."""
    square = mean(values**2)
    return Estimate(
        value=square["value"] ** 0.5, low=square["low"] ** 0.5, high=square["high"] ** 0.5
    )


def share(passed: np.ndarray) -> Estimate:
    """The share of bool [B] that is true. Wilson's interval keeps a width when all agree."""
    low, high = stats.binomtest(int(passed.sum()), len(passed)).proportion_ci(method="wilson")
    return Estimate(value=float(passed.mean()), low=float(low), high=float(high))


def distances_mm(poses: np.ndarray, goal_poses: np.ndarray) -> np.ndarray:
    """From each centre to its goal, [..., N]."""
    return MM * np.linalg.norm(poses[..., :2] - goal_poses[..., :2], axis=-1)


def footprint_iou(boxes: np.ndarray, pose: np.ndarray, goal_pose: np.ndarray) -> float:
    """The IoU of one object's footprint, boxes [parts, 4], at two poses [3].

    Counting evenly spread points serves any number of parts, overlapping or not.
    """
    low = (boxes[:, :2] - boxes[:, 2:] / 2).min(axis=0)
    high = (boxes[:, :2] + boxes[:, 2:] / 2).max(axis=0)
    local = low + (high - low) * stats.qmc.Sobol(2, seed=0).random(_IOU_POINTS)
    points = pose[:2] + geometry.rotate(local, pose[2])
    here, there = (
        geometry.signed_distance(points, np.stack([boxes, boxes]), np.stack([pose, goal_pose])) < 0
    ).T
    both = np.sum(here & there)
    return float(both / (2 * here.sum() - both))  # The two footprints have the same area.


def posed(boxes: np.ndarray, poses: np.ndarray, goal_poses: np.ndarray) -> np.ndarray:
    """Whether every object of each trial is near its goal and covers it, bool [B]."""
    passed = (distances_mm(poses, goal_poses) <= POSED_MM).all(axis=1)
    for trial in np.flatnonzero(passed):
        overlaps = map(footprint_iou, boxes[trial], poses[trial], goal_poses[trial])
        passed[trial] = min(overlaps) >= POSED_IOU
    return passed


def score(boxes: np.ndarray, poses: np.ndarray, goal_poses: np.ndarray) -> dict[str, Estimate]:
    """The task's metrics for B trials that ended at `poses`."""
    distances = distances_mm(poses, goal_poses)
    return {
        "mean_mm": mean(distances),
        "rms_mm": root_mean_square(distances),
        "placed": share((distances <= PLACED_MM).all(axis=1)),
        "posed": share(posed(boxes, poses, goal_poses)),
    }
