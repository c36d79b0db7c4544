"""The recorder's camera: where it hangs, and what its sensor does to a picture."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from data_gen.config import RigConfig

_DISTANCE = 1.2
# The view holds a square of object centres and a margin round it: 0.6 m, from straight above.
_CENTRES, _MARGIN = 0.24, 0.06
_NOISE_LEVELS = 2.5  # Standard deviation, out of 255.
_JPEG_QUALITY = 85


class Camera(NamedTuple):
    position: np.ndarray  # [3], in metres.
    axes: np.ndarray  # [3, 3]: its right, up and backward directions, as rows.
    half_view: float  # The tangent of half its field of view.
    size: int  # Pixels across.

    def project(self, points: np.ndarray) -> np.ndarray:
        """Maps points [..., 3] to pixels [..., 2], x then y, from the picture's top left corner."""
        right, up, back = np.moveaxis((points - self.position) @ self.axes.T, -1, 0)
        return (1 + np.stack([-right / back, up / back], -1) / self.half_view) * self.size / 2


def mount(config: RigConfig) -> Camera:
    """Aims at the table's centre, zooms to take in every object, and only then shifts."""
    tilt, azimuth = np.radians([config.tilt, config.azimuth])
    right = np.array([np.cos(azimuth), np.sin(azimuth), 0])
    back = np.array([np.sin(tilt) * right[1], -np.sin(tilt) * right[0], np.cos(tilt)])
    axes = np.stack([right, np.cross(back, right), back])
    corners = _CENTRES * np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]])
    seen = (corners - _DISTANCE * back) @ axes.T
    half_view = ((np.abs(seen[:, :2]) + _MARGIN) / -seen[:, 2:]).max()
    position = _DISTANCE * back + config.camera_shift_mm / 1000 * right
    return Camera(position, axes, float(half_view), config.size)


def degrade(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Adds sensor noise to a uint8 picture [H, W, 3], and passes it through JPEG."""
    noisy = image + _NOISE_LEVELS * rng.standard_normal(image.shape, np.float32)
    file = io.BytesIO()
    Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8)).save(
        file, "JPEG", quality=_JPEG_QUALITY
    )
    return np.asarray(Image.open(file))
