"""Many tables of objects that can be pushed and photographed together."""

from collections.abc import Sequence
from typing import Literal

import jax
import numpy as np

from kinet_jax.errors import KinetError
from kinet_jax.sim import look, pushes, render
from kinet_jax.sim.camera import place_camera
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.physics_c import CPhysics
from kinet_jax.sim.scene import sample_scene
from kinet_jax.sim.sensor import Sensor

_LONGEST_PUSH = 2.0  # Metres. Anything longer is in the wrong unit, and could run for hours.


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
        scenes = [sample_scene(config, rng) for rng in self._rngs]
        self.boxes = np.stack([scene.boxes for scene in scenes])  # [B, N, 2, 4]
        self.poses = np.stack([scene.start_poses for scene in scenes])  # [B, N, 3]
        self.goal_poses = np.stack([scene.goal_poses for scene in scenes])  # [B, N, 3]
        self._push = CPhysics(self.boxes).push

        if config.look == "realistic":
            # Generators of their own keep the pushes the same under either look.
            camera, rngs = place_camera(config), [rng.spawn(1)[0] for rng in self._rngs]
            looks = [
                look.realistic_look(scene.colours, camera, config.image_size, rng)
                for scene, rng in zip(scenes, rngs, strict=True)
            ]
            self._sensors = [Sensor(rng) for rng in rngs]
        else:
            looks, self._sensors = [look.plain_look(scene.colours) for scene in scenes], []
        self.looks = jax.device_put(look.Look(*map(np.stack, zip(*looks, strict=True))))

    def render(self, poses: np.ndarray) -> np.ndarray:
        """Frames, uint8 [B, H, W, 3], with the objects at poses [B, N, 3]."""
        return self._sense(self._draw(poses))

    def images(self) -> np.ndarray:
        """The camera's frames now, uint8 [B, H, W, 3]."""
        return self.render(self.poses)

    def goal_images(self) -> np.ndarray:
        """The camera's frames with every object at its goal, uint8 [B, H, W, 3]."""
        return self.render(self.goal_poses)

    def step(self, actions: np.ndarray) -> None:
        """Runs pushes [B, 4]: start x, start y, end x and end y, in metres."""
        actions = self._checked(actions, "push", 4)
        longest = np.linalg.norm(actions[:, 2:] - actions[:, :2], axis=-1).max()
        if longest > _LONGEST_PUSH:
            raise KinetError(f"a push is {longest:.3g} long; the simulator's unit is the metre")
        self.poses = self._push(self.poses, actions)

    def random_actions(self, directions: Literal["aimed", "uniform"] = "aimed") -> np.ndarray:
        """Pushes [B, 4] of the kind that `generate` records."""
        return pushes.random_pushes(self.boxes, self.poses, self._rngs, directions)

    def _checked(self, actions: np.ndarray, kind: str, size: int) -> np.ndarray:
        actions, expected = np.asarray(actions, np.float64), (len(self.poses), size)
        if actions.shape != expected:
            raise KinetError(f"expected {kind} actions of shape {expected}, not {actions.shape}")
        if not np.isfinite(actions).all():
            raise KinetError(f"a {kind} has a coordinate that is not finite")
        return actions

    def _draw(self, poses: np.ndarray) -> jax.Array:
        return render.render(self.config, self.looks, self.boxes, poses)

    def _sense(self, drawn: jax.Array) -> np.ndarray:
        frames = np.asarray(drawn)
        if not self._sensors:
            return frames
        return np.stack([see(frame) for see, frame in zip(self._sensors, frames, strict=True)])
