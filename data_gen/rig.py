"""Someone else's robot cell: its own physics, pictures and frame of action."""

from collections.abc import Sequence

import numpy as np

from data_gen import camera, looks, shapes
from data_gen.config import RigConfig
from data_gen.pusher import Pusher
from data_gen.studio import shared_studio
from kinet_jax.errors import KinetError
from kinet_jax.sim import geometry, pushes

_FRAME_TURN = np.radians(35)
_TABLE_CENTRE_MM = np.array([450.0, -120.0])
# Keys of two random streams, both apart from those of `kinet generate`.
_TRIALS, _RECORDINGS = (1, 0), (1, 1)


def to_actions(table_pushes: np.ndarray) -> np.ndarray:
    """Maps pushes [..., 4] in metres on the table to millimetres in the robot's frame."""
    points = table_pushes.reshape(*table_pushes.shape[:-1], 2, 2)
    turned = 1000 * geometry.rotate(points, _FRAME_TURN) + _TABLE_CENTRE_MM
    return turned.reshape(table_pushes.shape).astype(np.float32)


def to_table(actions: np.ndarray) -> np.ndarray:
    """The inverse of `to_actions`."""
    points = actions.reshape(*actions.shape[:-1], 2, 2) - _TABLE_CENTRE_MM
    return geometry.rotate(points / 1000, -_FRAME_TURN).reshape(actions.shape)


class Rig:
    """One table a seed, as `evaluation.worlds.Worlds`. No table depends on the others.

    Trials and recordings never share a table, whatever their seeds. Poses are in metres, at the
    centroid of each footprint. `boxes` is exact for cuboids and a close cover for round parts.
    """

    def __init__(self, config: RigConfig, seeds: Sequence[int], *, recording: bool = False):
        if len(seeds) == 0 or min(seeds) < 0:
            raise KinetError("a rig needs at least one seed, and no seed may be negative")
        self.config = config
        key = _RECORDINGS if recording else _TRIALS
        roots = [np.random.default_rng(np.random.SeedSequence(s, spawn_key=key)) for s in seeds]
        # Apart, so that another look or an extra photograph changes neither objects nor pushes.
        self._rngs, look_rngs, self._noise_rngs = zip(*(r.spawn(3) for r in roots), strict=True)
        self.shapes = [shapes.sample_shapes(config, rng) for rng in self._rngs]
        self.looks = [looks.sample_look(config, rng) for rng in look_rngs]
        count = shapes.cover_size(config)
        self.boxes = np.array([[shapes.cover(s, count) for s in table] for table in self.shapes])
        self._hulls = np.array([[shape.hull for shape in table] for table in self.shapes])
        self.poses = np.stack(list(map(shapes.scatter, self._hulls, self._rngs)))
        self.goal_poses = np.stack(list(map(shapes.scatter, self._hulls, self._rngs)))
        self._pushers = [Pusher(table) for table in self.shapes]

    def render(self, poses: np.ndarray) -> np.ndarray:
        """Frames, uint8 [B, H, W, 3], with the objects at poses [B, N, 3] and fresh noise."""
        frames = map(shared_studio(self.config).photograph, self.shapes, self.looks, poses)
        if self.config.realistic:
            frames = map(camera.degrade, frames, self._noise_rngs)
        return np.stack(list(frames))

    def images(self) -> np.ndarray:
        return self.render(self.poses)

    def goal_images(self) -> np.ndarray:
        return self.render(self.goal_poses)

    def step(self, actions: np.ndarray) -> None:
        """Runs pushes [B, 4]: start x, start y, end x and end y, in the robot's millimetres."""
        actions = np.asarray(actions, np.float64)
        if actions.shape != (len(self.poses), 4) or not np.isfinite(actions).all():
            raise KinetError(f"expected finite actions of shape {(len(self.poses), 4)}")
        starts, ends = np.split(to_table(actions), 2, -1)
        self.poses = np.stack(list(map(Pusher.push, self._pushers, self.poses, starts, ends)))

    def random_actions(self) -> np.ndarray:
        return to_actions(pushes.random_pushes(self._hulls, self.poses, self._rngs))
