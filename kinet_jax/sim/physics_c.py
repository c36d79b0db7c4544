"""Pushes on many tables at once, in threaded C MuJoCo."""

import numpy as np
from mujoco.batch import Batch

from kinet_jax.sim import mechanics, strokes


class CPhysics:
    """Runs pushes on B tables whose objects have the shapes `boxes` [B, N, parts, 4].

    A table is stepped with only the objects that its push can reach, which is usually one.
    """

    def __init__(self, boxes: np.ndarray, timestep: float = mechanics.TIMESTEP):
        self._boxes = boxes
        self._timestep = timestep
        self._batches: dict[int, Batch] = {}  # By number of objects.

    def push(self, poses: np.ndarray, pushes: np.ndarray, lifts: bool = True) -> np.ndarray:
        """The poses [B, N, 3] after pushes [B, 4]; `lifts` is as in `plan_stroke`."""
        stroke = strokes.plan_stroke(self._boxes, poses, pushes, lifts)
        counts = stroke.reachable.sum(-1)
        after = poses.copy()
        for count in np.unique(counts[counts > 0]):
            tables = np.flatnonzero(counts == count)
            objects = tables[:, None], stroke.reachable[tables].nonzero()[1].reshape(-1, count)
            batch = self._load(self._boxes[objects], poses[objects], stroke.start[tables])
            self._run(batch, stroke.direction[tables], stroke.length[tables])
            after[objects] = mechanics.to_poses(batch.qpos[: len(tables)])
        return mechanics.keep_untouched(poses, after)

    def _load(self, boxes: np.ndarray, poses: np.ndarray, rod: np.ndarray) -> Batch:
        """A batch whose first simulations hold these objects, at rest."""
        used, count = poses.shape[:2]
        if count not in self._batches:
            model = mechanics.build_model(count, self._timestep)
            self._batches[count] = Batch(model, len(self._boxes))
        batch = self._batches[count]
        for name, values in mechanics.shape_fields(boxes).items():
            batch.expand(name)[:used, 1 : 1 + values.shape[1]] = values
        batch.qpos[:used] = mechanics.to_qpos(poses, rod)
        batch.qvel[:used] = batch.qacc_warmstart[:used] = 0
        return batch

    def _run(self, batch: Batch, direction: np.ndarray, remaining: np.ndarray) -> None:
        """Moves the rods along their strokes, and then lets the objects come to rest."""
        qvel = batch.qvel[: len(remaining)]
        settling = np.zeros(len(remaining), int)
        running = remaining > 0
        while running.any():
            advance = mechanics.rod_advance(remaining)
            qvel[:, -2:] = direction * advance[:, None] / mechanics.BEAT
            batch.step(np.flatnonzero(running), round(mechanics.BEAT / self._timestep))
            remaining = remaining - advance
            settling += advance == 0
            running &= mechanics.is_running(qvel, settling)
