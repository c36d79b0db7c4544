"""What is checked at an episode's first decision."""

import warnings

import numpy as np

from kinet_jax.data import camera
from kinet_jax.errors import KinetError


def check_camera(view: np.ndarray | None, image: np.ndarray) -> None:
    """Refuses a preprocessed image [H, W, 3] that has slid against the run's `view`."""
    moved = None if view is None else camera.shift(view, image)
    if moved and moved >= camera.MOVED_PIXELS:
        raise KinetError(
            f"the camera has moved by {moved:.0f} pixels since training, so pushes would land "
            "in the wrong place; put it back, or record and train again"
        )


def check_room(things: int, keypoints: int) -> None:
    """Warns the caller of `act` if the things that were seen outnumber the keypoints."""
    if things > keypoints:
        warnings.warn(
            f"the pictures show at least {things} things, but there are {keypoints} "
            "keypoints, so the planner cannot finish; raise num_keypoints",
            stacklevel=3,
        )
