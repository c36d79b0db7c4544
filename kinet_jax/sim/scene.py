"""Draws the objects of a scene, and where they start and should end."""

from typing import NamedTuple

import numpy as np

from kinet_jax.sim import geometry
from kinet_jax.sim.config import SceneConfig

PART_WIDTHS = (0.02, 0.04)
PART_LENGTHS = {"train": (0.02, 0.06), "unseen": (0.06, 0.18)}
CENTRE_RANGE = 0.2

_LEAST_GAP = 0.001
_TRIES_PER_OBJECT = 50


class Scene(NamedTuple):
    boxes: np.ndarray  # [N, 2, 4], as in `data.store.Truth`.
    colours: np.ndarray  # [N, 3] in [0, 1].
    start_poses: np.ndarray  # [N, 3]
    goal_poses: np.ndarray  # [N, 3]


def sample_scene(config: SceneConfig, rng: np.random.Generator) -> Scene:
    """One scene; the camera and the look have no effect on it."""
    boxes = np.stack([_sample_shape(config, rng) for _ in range(config.num_objects)])
    colours = rng.random((config.num_objects, 3))
    return Scene(boxes, colours, _sample_poses(boxes, rng), _sample_poses(boxes, rng))


def _sample_shape(config: SceneConfig, rng: np.random.Generator) -> np.ndarray:
    """Two parts [2, 4], the second against the first's +x side, about their joint centroid."""
    low, high = np.transpose([PART_WIDTHS, PART_LENGTHS[config.shapes]])
    sizes = rng.permuted(rng.uniform(low, high, (2, 2)), axis=1)
    # The narrower side lies wholly on the wider. A third of the shapes are flush: an L.
    slack = abs(sizes[0, 1] - sizes[1, 1]) / 2
    offset = slack * min(max(rng.uniform(-1.5, 1.5), -1), 1)
    centres = np.array([[0, 0], [sizes[:, 0].mean(), offset]])
    areas = sizes.prod(-1)
    return np.concatenate([centres - areas @ centres / areas.sum(), sizes], -1)


def _sample_poses(boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Uniform poses [N, 3]. An object that overlaps an earlier one is drawn again."""
    bounds = np.array([CENTRE_RANGE, CENTRE_RANGE, np.pi])
    while True:  # Long objects can leave no room for the last one; then all start afresh.
        poses = rng.uniform(-bounds, bounds, (len(boxes), 3))
        for _ in range(_TRIES_PER_OBJECT * len(boxes)):
            crowded = np.tril(geometry.separation(boxes, poses) < _LEAST_GAP).any(-1)
            if not crowded.any():
                return poses
            poses[crowded.argmax()] = rng.uniform(-bounds, bounds)
