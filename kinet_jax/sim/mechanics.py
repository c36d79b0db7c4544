"""The MuJoCo scene and the rod's motion, shared by the C and MJX back ends."""

import mujoco
import numpy as np

from kinet_jax.sim.arrays import Array, namespace
from kinet_jax.sim.geometry import OBJECT_HEIGHT, ROD_RADIUS

TIMESTEP = 0.008
BEAT = 0.016  # Seconds for which the rod holds one speed.

_REST_SPEED = 5e-4  # Metres a second, below which an object has settled.
_MAX_SETTLING_BEATS = 8
_LEAST_MOVE = 1e-5
_ARM = 0.05  # Turns an angle into a distance at an object's rim.
_TOP_SPEED = 0.06
_LAST_ADVANCE = 1e-4
_DENSITY = 600.0
_SIDE_FRICTION = 0.3

# The product of these two resists sliding as a friction of 0.4 would on Earth. MuJoCo lifts a
# sliding body in proportion to its friction, so with Earth's values objects hop and rock, and
# where they stop is noisy.
_TABLE_FRICTION = 0.02
_GRAVITY = 200.0
_BEDDING = 3e-4  # How deep that weight presses an object into the table.


def build_model(num_objects: int, timestep: float = TIMESTEP) -> mujoco.MjModel:
    """Free objects on a plane, then the rod. `shape_fields` gives the objects their shapes."""
    # The placeholders are off-centre so that the compiler takes no shortcut that real shapes break.
    body = """
        <body><freejoint/>
          <inertial pos="0 0 0" euler="0 0 30" mass="1" diaginertia="2 3 4"/>
          <geom type="box" size=".01 .01 .01" pos="-.01 .01 0"/>
          <geom type="box" size=".01 .01 .01" pos=".01 .02 0"/>
        </body>"""
    # Upright sides meet an upright rod just as they meet a ball of its radius, which is cheaper
    # and, held low, tips nothing over. It is too heavy for any object to slow it.
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option timestep="{timestep}" gravity="0 0 {-_GRAVITY}" cone="elliptic" jacobian="dense"
                  iterations="20" ls_iterations="10">
            <flag midphase="disable" island="disable"/>
          </option>
          <default>
            <geom friction="{_SIDE_FRICTION}" solref="{2 * TIMESTEP} 1" solimp=".98 .98"/>
          </default>
          <worldbody>
            <geom type="plane" size="0 0 1" priority="1" friction="{_TABLE_FRICTION}"
                  solimp=".95 .95"/>
            {body * num_objects}
            <body pos="0 0 {1.5 * ROD_RADIUS}">
              <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/>
              <geom type="sphere" size="{ROD_RADIUS}" mass="1000" contype="0"/>
            </body>
          </worldbody>
        </mujoco>""")


def shape_fields(boxes: Array) -> dict[str, Array]:
    """The model fields that depend on shapes [B, N, parts, 4], each [B, rows, ...].

    They replace the rows from 1 on: row 0 is the world body, or the plane. Computing them here is
    much cheaper than compiling a model for each table.
    """
    xp = namespace(boxes)
    centres, sizes = boxes[..., :2], boxes[..., 2:]
    masses = _DENSITY * OBJECT_HEIGHT * sizes.prod(-1)
    mass = masses.sum(-1)
    xx, yy = xp.moveaxis((masses[..., None] * (centres**2 + sizes**2 / 12)).sum(-2), -1, 0)
    xy, zz = (masses * centres.prod(-1)).sum(-1), mass * OBJECT_HEIGHT**2 / 12
    mean, split = (xx + yy) / 2, xp.hypot((xx - yy) / 2, xy)
    inertia = xp.stack([mean - split + zz, mean + split + zz, 2 * mean], -1)

    parts = boxes.reshape(len(boxes), -1, 4)
    zeros = xp.zeros_like(parts[..., :1])
    half_sizes = xp.concatenate([parts[..., 2:], zeros + OBJECT_HEIGHT], -1) / 2
    return {
        "body_mass": mass,
        "body_subtreemass": mass,
        "body_inertia": inertia,
        "body_iquat": _quaternion(xp.arctan2(2 * xy, xx - yy) / 2),
        "body_invweight0": xp.stack([1 / mass, (1 / inertia).mean(-1)], -1),
        "geom_pos": xp.concatenate([parts[..., :2], zeros], -1),
        "geom_size": half_sizes,
        "geom_aabb": xp.concatenate([xp.zeros_like(half_sizes), half_sizes], -1),
        "geom_rbound": xp.linalg.norm(half_sizes, axis=-1),
    }


def to_qpos(poses: Array, rod: Array) -> Array:
    """Joint positions [..., 7 N + 2] of objects at poses [..., N, 3] and the rod at [..., 2]."""
    xp = namespace(poses)
    height = xp.full_like(poses[..., :1], OBJECT_HEIGHT / 2 - _BEDDING)
    free = xp.concatenate([poses[..., :2], height, _quaternion(poses[..., 2])], -1)
    return xp.concatenate([free.reshape(*rod.shape[:-1], -1), rod], -1)


def to_poses(qpos: Array) -> Array:
    """The poses [..., N, 3] in joint positions, with angles in [-pi, pi]."""
    xp = namespace(qpos)
    x, y, _, real, _, _, up = xp.moveaxis(qpos[..., :-2].reshape(*qpos.shape[:-1], -1, 7), -1, 0)
    return xp.stack([x, y, xp.arctan2(2 * real * up, real**2 - up**2)], -1)


def rod_advance(remaining: Array) -> Array:
    """How far the rod moves in the next beat. It brakes gently, so that objects do not coast."""
    xp = namespace(remaining)
    return xp.minimum(remaining, xp.clip(remaining / 2, _LAST_ADVANCE, _TOP_SPEED * BEAT))


def is_running(qvel: Array, settling_beats: Array) -> Array:
    """Whether the rod or an object still moves, from joint velocities [..., 6 N + 2]."""
    speeds = abs(qvel[..., :-2].reshape(*qvel.shape[:-1], -1, 6))
    sliding = (speeds * np.array([1, 1, 0, 0, 0, _ARM]) > _REST_SPEED).any((-2, -1))
    return (settling_beats == 0) | (sliding & (settling_beats < _MAX_SETTLING_BEATS))


def keep_untouched(before: Array, after: Array) -> Array:
    """The poses `after`, but exactly `before` for objects that only bedded into the soft table."""
    xp = namespace(after)
    moved = (abs(after - before) * np.array([1, 1, _ARM]) > _LEAST_MOVE).any(-1, keepdims=True)
    return xp.where(moved, after, before)


def _quaternion(angle: Array) -> Array:
    xp = namespace(angle)
    zero = xp.zeros_like(angle)
    return xp.stack([xp.cos(angle / 2), zero, zero, xp.sin(angle / 2)], -1)
