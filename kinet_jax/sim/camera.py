"""Pinhole cameras that look at the middle of the table."""

from typing import NamedTuple

import numpy as np

from kinet_jax.sim import geometry
from kinet_jax.sim.arrays import Array, namespace
from kinet_jax.sim.config import SceneConfig

TABLE_HALF_WIDTH = 0.3
FIELD_OF_VIEW = 40.0  # Degrees, from the top of the picture to its bottom.


class Camera(NamedTuple):
    """Pixel (0, 0) is the top left one, and its centre is at column 0.5 and row 0.5."""

    position: np.ndarray  # [3], in metres.
    axes: np.ndarray  # [3, 3]; the rows point right, up and backwards.
    matrix: np.ndarray  # [3, 4], from (x, y, z, 1) to (column, row, 1), up to scale.

    def project(self, points: Array, height: float) -> Array:
        """The columns and rows [..., 2] of points [..., 2] that are `height` above the table."""
        x, y, z, offset = self.matrix.T
        scaled = points[..., :1] * x + points[..., 1:] * y + height * z + offset
        return scaled[..., :2] / scaled[..., 2:]

    def unproject(self, columns: Array, rows: Array, height: float) -> tuple[Array, Array]:
        """The x and y at which the rays of pixels are `height` above the table."""
        xp = namespace(columns, rows, self.matrix)
        x, y, z, offset = self.matrix.T
        inverse = xp.cross(y, height * z + offset), xp.cross(height * z + offset, x), xp.cross(x, y)
        x, y, scale = (a * columns + b * rows + c for a, b, c in inverse)
        return x / scale, y / scale


def place_camera(config: SceneConfig) -> Camera:
    """The scene's camera, just far enough away to see the table. With no yaw, x points right."""
    tilt, yaw, half_angle = np.radians([config.total_tilt, config.camera_yaw, FIELD_OF_VIEW / 2])
    cos, sin, focal = np.cos(tilt), np.sin(tilt), 1 / np.tan(half_angle)
    axes = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
    axes[:, :2] = geometry.rotate(axes[:, :2], yaw)
    position = axes[2] * TABLE_HALF_WIDTH * (focal + sin) * np.abs(geometry.unit(yaw)).sum()
    intrinsics = np.array([[focal, 0, -1], [0, -focal, -1], [0, 0, -2 / config.image_size]])
    return Camera(position, axes, intrinsics @ np.column_stack([axes, -axes @ position]))
