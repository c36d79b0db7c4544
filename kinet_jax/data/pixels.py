"""From pictures of any layout, type and scale to uint8 RGB."""

from collections.abc import Iterable

import numpy as np

from kinet_jax.data.formats.takes import CHANNEL_COUNTS

# Resampling overshoots a little; anything further out is on a scale that cannot be guessed.
_LOWEST = -0.25
_OVERSHOOT = 1.25


def white_level(frames: Iterable[np.ndarray]) -> int:
    """1 or 255. Judged on a whole recording, because one dark frame fits either scale."""
    for frame in frames:
        if frame.dtype.kind in "iu" or frame.max() > _OVERSHOOT:
            return 255
    return 1


def to_rgb(frame: np.ndarray, white: int) -> np.ndarray:
    """Maps [H, W], [H, W, C] or [C, H, W], grey, RGB or RGBA, to uint8 [H, W, 3]."""
    if frame.ndim == 2:
        frame = frame[..., None]
    elif frame.shape[-1] not in CHANNEL_COUNTS:
        frame = np.moveaxis(frame, 0, -1)
    frame = frame.repeat(3, axis=-1) if frame.shape[-1] == 1 else frame[..., :3]
    if frame.dtype == np.uint8:
        return frame
    low, high = frame.min(), frame.max()
    if not _LOWEST <= low <= high <= (_OVERSHOOT if white == 1 else 255.5):
        raise ValueError(f"its pixels run from {low:g} to {high:g}; expected 0 to 1 or 0 to 255")
    return np.rint(frame * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
