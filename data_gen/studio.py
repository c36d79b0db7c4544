"""Photographs any table with one `mujoco.Renderer`.

A renderer is slow to open and is tied to its model. So this model holds every texture and a spare
geom for every part, and is dressed as each table in turn.
"""

import atexit
import functools
from collections.abc import Sequence

import mujoco
import numpy as np

from data_gen import camera, textures
from data_gen.config import RigConfig
from data_gen.looks import NO_TEXTURE, Look
from data_gen.pusher import turn_quaternions
from data_gen.shapes import MAX_PARTS, Shape
from kinet_jax.errors import KinetError
from kinet_jax.sim.geometry import OBJECT_HEIGHT

_TABLE_HALF_SIZE = 3.0


class Studio:
    def __init__(self, config: RigConfig):
        self.camera = camera.mount(config)
        tops = list(textures.table_tops(config.table)) if config.realistic else []
        patterns = list(textures.object_patterns()) if config.realistic else []
        self._first_pattern = len(tops)
        self._model = mujoco.MjModel.from_xml_string(_mjcf(config, self.camera, tops, patterns))
        for address, texture in zip(self._model.tex_adr, [*tops, *patterns], strict=True):
            pixels = np.repeat(np.round(255 * texture).astype(np.uint8), 3)
            self._model.tex_data[address : address + pixels.size] = pixels
        self._data = mujoco.MjData(self._model)
        try:
            self._renderer = mujoco.Renderer(self._model, config.size, config.size, max_geom=100)
        except Exception as error:  # Each OpenGL back end fails in a way of its own.
            raise KinetError(
                f"cannot open OpenGL ({error}); on Linux, install Mesa (apt-get install libegl1 "
                "libopengl0 libgl1-mesa-dri) and set MUJOCO_GL=egl"
            ) from error
        # Left to the garbage collector, it would close after EGL has.
        atexit.register(self._renderer.close)

    def photograph(self, shapes: Sequence[Shape], look: Look, poses: np.ndarray) -> np.ndarray:
        """A clean picture, uint8 [H, W, 3], of the objects at poses [N, 3]."""
        self._dress(shapes, look)
        # The first mocap body, like the first geom, is the table.
        poses = np.concatenate([look.table.pose[None], poses])
        self._data.mocap_pos[:, :2] = poses[:, :2]
        self._data.mocap_quat[:] = turn_quaternions(poses[:, 2])
        mujoco.mj_forward(self._model, self._data)
        self._renderer.update_scene(self._data, camera=0)
        # Decor casts no shadow. A table that did would speckle itself far from the centre.
        self._renderer.scene.geoms[0].category = mujoco.mjtCatBit.mjCAT_DECOR
        return self._renderer.render()

    def _dress(self, shapes: Sequence[Shape], look: Look) -> None:
        model = self._model
        model.light_dir[0], model.light_pos[0] = look.light.direction, -look.light.direction
        # A light's own ambient term is missing from its shadows, which would be black.
        model.light_diffuse[0], model.vis.headlight.ambient = look.light.diffuse, look.light.ambient
        model.geom_rgba[0, :3], model.geom_matid[0] = look.table.colour, look.table.texture
        model.geom_rgba[1:, :3] = look.colours.reshape(-1, 3)
        model.geom_rgba[1:, 3] = 0
        materials = np.where(look.patterns == NO_TEXTURE, -1, self._first_pattern + look.patterns)
        model.geom_matid[1:] = np.repeat(materials, MAX_PARTS)
        for index, shape in enumerate(shapes):
            for geom, part in enumerate(shape.parts, 1 + index * MAX_PARTS):
                kind = (
                    mujoco.mjtGeom.mjGEOM_CYLINDER if part.is_round else mujoco.mjtGeom.mjGEOM_BOX
                )
                model.geom_type[geom], model.geom_size[geom] = kind, part.geom_size
                model.geom_pos[geom, :2], model.geom_rgba[geom, 3] = (part.x, part.y), 1


@functools.cache
def shared_studio(config: RigConfig) -> Studio:
    return Studio(config)


def _mjcf(
    config: RigConfig,
    view: camera.Camera,
    tops: Sequence[np.ndarray],
    patterns: Sequence[np.ndarray],
) -> str:
    repeats = 2 * _TABLE_HALF_SIZE / textures.TABLE_TEXTURE_SPAN
    kinds = [("2d", len(top), repeats) for top in tops] + [("cube", len(p), 1) for p in patterns]
    assets = "".join(
        f'<texture name="t{index}" type="{kind}" builtin="flat" width="{size}" height="{size}"/>'
        f'<material name="m{index}" texture="t{index}" texrepeat="{repeat} {repeat}"/>'
        for index, (kind, size, repeat) in enumerate(kinds)
    )
    # The spare geoms are off-centre, or the compiler would tie them to their body's frame.
    spare = f'<geom type="box" size=".01 .01 .01" pos=".01 .01 {OBJECT_HEIGHT / 2}"/>'
    body = f'<body mocap="true">{spare * MAX_PARTS}</body>'
    return f"""
        <mujoco>
          <option><flag contact="disable"/></option>
          <statistic extent="1" center="0 0 0"/>
          <visual>
            <global offwidth="{view.size}" offheight="{view.size}"/>
            <quality offsamples="4" shadowsize="{4 * view.size}" numslices="20" numstacks="2"
                     numquads="1"/>
            <headlight diffuse="0 0 0" specular="0 0 0"/>
            <map znear="0.3" zfar="4" shadowclip="0.45"/>
          </visual>
          <asset>{assets}</asset>
          <worldbody>
            <light type="directional" specular="0 0 0"
                   castshadow="{str(config.realistic).lower()}"/>
            <camera pos="{_numbers(view.position)}" xyaxes="{_numbers(view.axes[:2])}"
                    fovy="{2 * np.degrees(np.arctan(view.half_view))}"/>
            <body mocap="true">
              <geom type="plane" size="{_TABLE_HALF_SIZE} {_TABLE_HALF_SIZE} {_TABLE_HALF_SIZE}"/>
            </body>
            {body * config.num_objects}
          </worldbody>
        </mujoco>"""


def _numbers(values: np.ndarray) -> str:
    return " ".join(map(str, values.flat))
