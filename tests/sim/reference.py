"""Pushes in plain MuJoCo with a fine step, to check the simulator by."""

import numpy as np

from experiments.speed.plain_mujoco import build, place, push
from kinet_jax.sim import mechanics
from kinet_jax.sim.tables import Tables


def slow_pushes(tables: Tables, pushes: np.ndarray, on_earth: bool = False) -> np.ndarray:
    """The poses [B, N, 3] after pushes [B, 4] at 20 mm a second, with a 1 ms step.

    Contacts and gravity are the simulator's or, `on_earth`, MuJoCo's defaults.
    """
    ours, poses = mechanics.build_model(tables.config.num_objects), []
    for index, action in enumerate(pushes):
        model = build(tables, index)
        model.opt.timestep = 0.001
        if not on_earth:
            model.opt.gravity = ours.opt.gravity
            for name in ("geom_friction", "geom_priority", "geom_solref", "geom_solimp"):
                setattr(model, name, getattr(ours, name))
        data = place(model, tables.poses[index])
        push(model, data, action, speed=0.02)
        poses.append(mechanics.to_poses(data.qpos))
    return np.array(poses)
