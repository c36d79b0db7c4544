"""How near objects are to their goals, on true poses, with 95% intervals over trials.

`boxes` [B, N, parts, 4] and poses [B, N, 3] are as in `data.store.Truth`, in metres. Results are
in millimetres.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from scipy import stats

from kinet_jax.sim import geometry

MM = 1000.0  # In a metre.
MOVED_MM = 1.0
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


def mean(groups: Sequence[np.ndarray] | np.ndarray) -> Estimate:
    """The mean of all values, given as one group for each trial or episode; sizes may differ.

    The interval resamples whole groups, since what happens within one is not independent.
    """
    sums, counts = np.array(
        [(np.sum(group, dtype=float), np.size(group)) for group in groups if np.size(group)]
    ).T
    rows = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    low, high = np.quantile(sums[rows].sum(axis=1) / counts[rows].sum(axis=1), [0.025, 0.975])
    return Estimate(value=float(sums.sum() / counts.sum()), low=float(low), high=float(high))


def mean_if_any(groups: Sequence[np.ndarray]) -> Estimate | None:
    """`mean`, or None if every group is empty."""
    return mean(groups) if any(map(np.size, groups)) else None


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
    passed = distances_mm(poses, goal_poses).max(axis=1) <= POSED_MM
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
        "placed": share(distances.max(axis=1) <= PLACED_MM),
        "posed": share(posed(boxes, poses, goal_poses)),
    }
