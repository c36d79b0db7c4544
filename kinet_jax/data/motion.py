"""What changed from one frame to the next, measured on pixels with nothing learned."""

from typing import NamedTuple

import numpy as np
from PIL import Image

_LONG_SIDE = 64  # Averaging down to about this size removes most sensor noise.
_LEAST_CHANGE = 14  # Grey levels; smaller changes are flicker or compression.
_NOISE_MULTIPLE = 4
_MOST_NOISE = 32  # Grey levels; without a cap, a view that moves as a whole would pass for noise.
_LEAST_PIXELS = 2


class Motion(NamedTuple):
    share: np.ndarray  # [T]: share of the picture that changed; 0 where nothing moved.
    features: np.ndarray  # [T, 10]: where the change is (2), and which way things went (8).


def measure(images: np.ndarray) -> Motion:
    """Describes each step of uint8 images [T + 1, H, W, 3]."""
    factor = -(-max(images.shape[1:3]) // _LONG_SIDE)
    small = [np.asarray(Image.fromarray(image).reduce(factor)) for image in images]
    shares, features = zip(*map(_step, small[:-1], small[1:]), strict=True)
    return Motion(np.array(shares), np.array(features))


def _step(before: np.ndarray, after: np.ndarray) -> tuple[float, np.ndarray]:
    height, width, _ = before.shape
    old, new = (image.reshape(-1, 3).T.astype(np.float32, order="C") for image in (before, after))
    coarse = np.s_[..., ::7]  # Medians need few pixels.
    new *= np.median((old[coarse] + 1) / (new[coarse] + 1))  # Undoes a change of exposure.
    change = np.abs(new - old).max(axis=0)
    threshold = np.clip(_NOISE_MULTIPLE * np.median(change[coarse]), _LEAST_CHANGE, _MOST_NOISE)
    changed = np.flatnonzero(change > threshold)
    if len(changed) < _LEAST_PIXELS:
        return 0.0, np.zeros(10)
    positions = np.stack(np.divmod(changed, width), axis=1)
    centre = np.average(positions, axis=0, weights=change[changed])
    # A thing that moves adds its colour ahead and takes it away behind, so the first moment of the
    # difference points along its path. Contrast with the table does so whatever the thing's colour.
    table = np.median(old[coarse], axis=1, keepdims=True)
    old, new = old[:, changed], new[:, changed]
    contrast = np.abs(new - table).max(axis=0) - np.abs(old - table).max(axis=0)
    moments = np.vstack([new - old, contrast]) @ (positions - centre)
    return len(changed) / (height * width), np.concatenate([centre, moments.ravel()])
