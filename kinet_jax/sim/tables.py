"""Many tables of objects that can be pushed and photographed together."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from kinet_jax.errors import KinetError
from kinet_jax.sim import camera, geometry, pushes, render, scene
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.physics_c import CPhysics


class Tables:
    """One table for each seed. What happens on a table does not depend on the others.

    Tables of different streams never coincide: training data uses stream 0.
    """

    def __init__(self, config: SceneConfig, seeds: Sequence[int], stream: int = 0):
        if len(seeds) == 0 or min(*seeds, stream) < 0:
            raise KinetError("tables need at least one seed, and no seed may be negative")
        self.config = config
        self._rngs = [
            np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[stream]))
            for seed in seeds
        ]
        scenes = [scene.sample_scene(config, rng) for rng in self._rngs]
        self.boxes, self._colours, self.poses, self.goal_poses = map(
            np.stack, zip(*scenes, strict=True)
        )
        self._camera = camera.look_at_table(camera.TILTS[config.camera], config.image_size)
        self._physics = CPhysics(self.boxes)

    def render(self, poses: np.ndarray) -> np.ndarray:
        """Frames, uint8 [B, H, W, 3], with the objects at poses [B, N, 3]."""
        corners = geometry.corners(self.boxes, poses)
        return np.asarray(
            render.render(self._camera, self.config.image_size, corners, self._colours)
        )

    def images(self) -> np.ndarray:
        return self.render(self.poses)

    def goal_images(self) -> np.ndarray:
        return self.render(self.goal_poses)

    def step(self, actions: np.ndarray) -> None:
        """Runs pushes [B, 4]: start x, start y, end x and end y, in metres."""
        self.poses = self._physics.push(self.poses, np.asarray(actions, np.float64))

    def random_actions(self, directions: Literal["aimed", "uniform"] = "aimed") -> np.ndarray:
        return pushes.random_pushes(self.boxes, self.poses, self._rngs, directions)
