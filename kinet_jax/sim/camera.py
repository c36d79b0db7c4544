"""Pinhole cameras that look at the middle of the table."""

from typing import NamedTuple

import numpy as np

TABLE_HALF_WIDTH = 0.3
FIELD_OF_VIEW = np.radians(40)
TILTS = {"top": 0.0, "angled": np.radians(40)}


class Camera(NamedTuple):
    position: np.ndarray  # [3], in metres.
    axes: np.ndarray  # [3, 3]; the rows point right, up and backwards.
    matrix: np.ndarray  # [3, 4], from (x, y, z, 1) to (column, row, 1), up to scale.


def look_at_table(tilt: float, image_size: int) -> Camera:
    """A camera `tilt` radians off the vertical, towards -y, just far enough to see the table.

    Pixel (0, 0) is the top left one, and its centre is at column 0.5 and row 0.5.
    """
    cos, sin, half_view = np.cos(tilt), np.sin(tilt), np.tan(FIELD_OF_VIEW / 2)
    axes = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
    position = axes[2] * TABLE_HALF_WIDTH * (1 / half_view + sin)
    intrinsics = np.array(
        [[1 / half_view, 0, -1], [0, -1 / half_view, -1], [0, 0, -2 / image_size]]
    )
    matrix = intrinsics @ np.column_stack([axes, -axes @ position])
    return Camera(position, axes, matrix)
