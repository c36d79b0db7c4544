"""One table in plain MuJoCo: free objects that a rod pushes slowly. Lengths are in metres."""

from collections.abc import Sequence

import mujoco
import numpy as np

from data_gen.shapes import Part, Shape
from kinet_jax.sim.geometry import OBJECT_HEIGHT, ROD_RADIUS

_TIMESTEP = 0.004
# The rod slows in stages so that nothing coasts: (metres a second, metres left when it slows).
_STAGES = ((0.04, 8e-4), (0.02, 2e-4), (0.007, 0.0))
_SETTLING_STEPS = 10
_TOUCHING = 1e-4
_LEVERAGE = 2.0  # No point of an object moves much more than twice as far as what pushes it.
_STILL = np.array([1e-5, 1e-5, 2e-4])  # Less than this is the soft table giving way, not a push.


class Pusher:
    """Holds no poses: objects are at rest between pushes, so poses are the whole state."""

    def __init__(self, shapes: Sequence[Shape]):
        self._model = mujoco.MjModel.from_xml_string(_mjcf(shapes))
        self._data = mujoco.MjData(self._model)
        # Geom 0 is the table, and the last is the rod.
        self._owners = self._model.geom_bodyid[1:-1] - 1
        self._geoms = [1 + np.flatnonzero(self._owners == index) for index in range(len(shapes))]
        self._rod = [self._model.ngeom - 1]

    def push(self, poses: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The poses [N, 3] after a push from `start` [2] to `end` [2].

        A push that starts on an object moves nothing.
        """
        length = float(np.linalg.norm(end - start))
        self._place(poses, start)
        if length == 0 or self._rod_gaps().min() < 0:
            return poses
        direction = (end - start) / length
        remaining = self._approach(direction, length)
        if remaining <= 0:
            return poses
        in_reach = self._in_reach(remaining)
        # Objects out of reach cost nothing while they touch nothing; they are put back below.
        self._model.geom_contype[1:-1] = self._model.geom_conaffinity[1:-1] = in_reach[self._owners]
        self._drive(direction, remaining)
        after = self._poses()
        change = after - poses
        change[:, 2] = (change[:, 2] + np.pi) % (2 * np.pi) - np.pi
        moved = in_reach & (np.abs(change) > _STILL).any(-1)
        return np.where(moved[:, None], after, poses)

    def _place(self, poses: np.ndarray, rod: np.ndarray) -> None:
        mujoco.mj_resetData(self._model, self._data)
        free = self._data.qpos[:-2].reshape(-1, 7)
        free[:, :2], free[:, 3:] = poses[:, :2], turn_quaternions(poses[:, 2])
        self._data.qpos[-2:] = rod
        mujoco.mj_kinematics(self._model, self._data)

    def _poses(self) -> np.ndarray:
        x, y, _, real, _, _, up = self._data.qpos[:-2].reshape(-1, 7).T
        return np.stack([x, y, np.angle((real + 1j * up) ** 2)], -1)

    def _gap(self, geoms: Sequence[int] | np.ndarray, others: np.ndarray) -> float:
        return min(
            mujoco.mj_geomDistance(self._model, self._data, geom, other, 1.0, None)
            for geom in geoms
            for other in others
        )

    def _rod_gaps(self) -> np.ndarray:
        return np.array([self._gap(self._rod, geoms) for geoms in self._geoms])

    def _approach(self, direction: np.ndarray, remaining: float) -> float:
        """Carries the rod to its first contact without stepping, and returns the length left."""
        while remaining > 0 and (gap := self._rod_gaps().min()) > _TOUCHING:
            self._data.qpos[-2:] += gap * direction
            mujoco.mj_kinematics(self._model, self._data)
            remaining -= gap
        return remaining

    def _in_reach(self, remaining: float) -> np.ndarray:
        """Which objects [N] the rest of the push may move, directly or through others."""
        in_reach = self._rod_gaps() < remaining + _TOUCHING
        pushing = np.flatnonzero(in_reach).tolist()
        while pushing:
            geoms = self._geoms[pushing.pop()]
            for index in np.flatnonzero(~in_reach).tolist():
                if self._gap(geoms, self._geoms[index]) < _LEVERAGE * remaining:
                    in_reach[index] = True
                    pushing.append(index)
        return in_reach

    def _drive(self, direction: np.ndarray, remaining: float) -> None:
        for speed, left in _STAGES:
            if remaining > left:
                steps = int(np.ceil((remaining - left) / (speed * _TIMESTEP)))
                self._data.qvel[-2:] = direction * (remaining - left) / (steps * _TIMESTEP)
                mujoco.mj_step(self._model, self._data, steps)
                remaining = left
        self._data.qvel[-2:] = 0
        mujoco.mj_step(self._model, self._data, _SETTLING_STEPS)


def turn_quaternions(angles: np.ndarray) -> np.ndarray:
    """Quaternions [..., 4] of turns by angles [...] about the vertical."""
    zeros = np.zeros_like(angles)
    return np.stack([np.cos(angles / 2), zeros, zeros, np.sin(angles / 2)], -1)


def _mjcf(shapes: Sequence[Shape]) -> str:
    bodies = "".join(
        f'<body pos="0 0 {OBJECT_HEIGHT / 2}"><freejoint/>{"".join(map(_geom, shape.parts))}</body>'
        for shape in shapes
    )
    # Upright sides meet a ball as they would the rod, and a low one tips nothing over. Its mass
    # keeps its speed, and its contact bits keep it off the table.
    return f"""
        <mujoco>
          <size memory="1M"/>
          <option timestep="{_TIMESTEP}" cone="elliptic" tolerance="1e-6"/>
          <default>
            <geom density="800" friction="0.4" solref="{2 * _TIMESTEP} 1" solimp="0.96 0.96 0.001"/>
          </default>
          <worldbody>
            <geom type="plane" size="0 0 1" friction="0.65" contype="1" conaffinity="0"/>
            {bodies}
            <body pos="0 0 0.008">
              <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/>
              <geom type="sphere" size="{ROD_RADIUS}" mass="1e4" contype="1" conaffinity="0"/>
            </body>
          </worldbody>
        </mujoco>"""


def _geom(part: Part) -> str:
    kind, size = "cylinder" if part.is_round else "box", " ".join(map(str, part.geom_size))
    return f'<geom type="{kind}" size="{size}" pos="{part.x} {part.y} 0"/>'
