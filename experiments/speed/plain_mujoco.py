"""A table in plain MuJoCo, compiled from XML and drawn by OpenGL, to measure the simulator by."""

import io
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from kinet_jax.sim import camera, geometry, mechanics
from kinet_jax.sim.look import Look
from kinet_jax.sim.tables import Tables


def _text(*values: Any) -> str:
    return " ".join(str(value) for value in np.hstack(values))


def build(tables: Tables, index: int) -> mujoco.MjModel:
    """One table's free objects in the plain look, then a rod on two sliders."""
    boxes, look = tables.boxes[index], Look(*(np.asarray(field)[index] for field in tables.looks))
    view, half_height = camera.place_camera(tables.config), geometry.OBJECT_HEIGHT / 2
    bodies = "".join(
        "<body><freejoint/>"
        + "".join(
            f'<geom type="box" pos="{_text(box[:2], 0)}" size="{_text(box[2:] / 2, half_height)}"'
            f' rgba="{_text(colour, 1)}" density="600"/>'
            for box, colour in zip(parts, colours, strict=True)
        )
        + "</body>"
        for parts, colours in zip(boxes, look.colours, strict=True)
    )
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option cone="elliptic"/>
          <visual><headlight active="0"/><quality offsamples="0"/></visual>
          <statistic extent="1"/>
          <default><geom friction="0.3"/></default>
          <worldbody>
            <light directional="true" castshadow="false" specular="0 0 0" dir="{_text(-look.light)}"
                   ambient="{_text(look.ambient)}" diffuse="{_text(look.diffuse)}"/>
            <camera pos="{_text(view.position)}" xyaxes="{_text(*view.axes[:2])}"
                    fovy="{camera.FIELD_OF_VIEW}"/>
            <geom type="plane" size="5 5 1" rgba="1 1 1 1" friction="0.4"/>
            {bodies}
            <body pos="0 0 0.0075">
              <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/>
              <geom size="{geometry.ROD_RADIUS}" mass="1000" contype="0" group="5"/>
            </body>
          </worldbody>
        </mujoco>""")


def place(model: mujoco.MjModel, poses: np.ndarray) -> mujoco.MjData:
    data = mujoco.MjData(model)
    for qpos, (x, y, angle) in zip(data.qpos[:-2].reshape(-1, 7), poses, strict=True):
        qpos[:] = x, y, geometry.OBJECT_HEIGHT / 2, np.cos(angle / 2), 0, 0, np.sin(angle / 2)
    data.qpos[-2:] = 9
    mujoco.mj_forward(model, data)
    return data


def push(model: mujoco.MjModel, data: mujoco.MjData, action: np.ndarray, speed: float) -> None:
    """Moves the rod along a whole push at one speed, and waits 50 ms for objects to stop."""
    path = action[2:] - action[:2]
    steps = int(np.ceil(np.linalg.norm(path) / speed / model.opt.timestep))
    data.qpos[-2:], data.qvel[-2:] = action[:2], path / (steps * model.opt.timestep)
    mujoco.mj_step(model, data, steps)
    data.qvel[-2:] = 0
    mujoco.mj_step(model, data, round(0.05 / model.opt.timestep))


def photograph(renderer: "mujoco.Renderer", data: mujoco.MjData) -> np.ndarray:
    renderer.update_scene(data, camera=0)
    return renderer.render()


def record(tables: Tables, pushes: Sequence[np.ndarray]) -> None:
    """Pushes [T, 4] on each table, photographed and compressed as one would without this package.

    The step and the rod's speed are the simulator's.
    """
    size = tables.config.image_size
    for index, actions in enumerate(pushes):
        model = build(tables, index)
        model.opt.timestep = mechanics.TIMESTEP
        data = place(model, tables.poses[index])
        with mujoco.Renderer(model, size, size) as renderer:
            images = [photograph(renderer, data)]
            for action in actions:
                push(model, data, action, speed=0.06)
                images.append(photograph(renderer, data))
        np.savez_compressed(io.BytesIO(), images=images, actions=actions)
