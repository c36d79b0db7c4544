"""From a camera's raw frame to the picture that the model sees."""

import dataclasses
from typing import Any

import numpy as np
from PIL import Image

from kinet_jax.errors import KinetError


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """A crop and a resize, chosen at import and replayed on every frame at planning time."""

    raw_shape: tuple[int, int]  # Height and width of the camera's frames.
    crop: tuple[int, int, int, int]  # Left, top, right and bottom, in raw pixels.
    shape: tuple[int, int]  # Height and width of the result.

    @classmethod
    def identity(cls, height: int, width: int) -> "Preprocessing":
        return cls((height, width), (0, 0, width, height), (height, width))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Preprocessing":
        return cls(**{name: tuple(value) for name, value in fields.items()})

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """Maps uint8 [*raw_shape, 3] to uint8 [*shape, 3]."""
        frame = np.asarray(frame)
        if frame.shape != (*self.raw_shape, 3) or frame.dtype != np.uint8:
            raise KinetError(
                f"expected a uint8 frame of shape {(*self.raw_shape, 3)}, as in the training "
                f"recording, but got {frame.dtype} of shape {frame.shape}"
            )
        left, top, right, bottom = self.crop
        frame = frame[top:bottom, left:right]
        if frame.shape[:2] == self.shape:
            return frame
        return np.asarray(Image.fromarray(frame).resize(self.shape[::-1], Image.Resampling.BOX))
