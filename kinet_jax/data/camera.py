"""Whether the camera has moved between two pictures."""

import numpy as np

MOVED_PIXELS = 2  # A smaller shift is within what the measurement itself wavers.

_GRID = 4  # Patches a side.
_AGREEING_PATCHES = 6  # More than one object can cover.
_LEAST_TEXTURE = 1.0  # Grey levels a pixel; flatter patches match anything.
_LEAST_CORRELATION = 0.6


def shift(reference: np.ndarray, image: np.ndarray) -> float | None:
    """How far the view has slid between two uint8 images [H, W, 3], in pixels.

    Objects move too, so a shift counts only if it lines up many parts of the picture. None if no
    shift does: the scene is too plain, or it is another scene or viewpoint.
    """
    if min(image.shape[:2]) < 4 * _GRID:
        return None
    old, new = (np.stack(np.gradient(picture.mean(axis=-1))) for picture in (reference, image))
    # The sign of the gradient alone, so that a faint table counts as much as a bold object.
    old_spectrum, new_spectrum = (np.fft.rfft2(np.clip(edges, -1, 1)) for edges in (old, new))
    size = np.array(image.shape[:2])
    match = np.fft.irfft2((old_spectrum * new_spectrum.conj()).sum(axis=0), s=tuple(size))
    best = (np.unravel_index(match.argmax(), match.shape) + size // 2) % size - size // 2
    unmoved, moved = _agreement(old, new), _agreement(old, np.roll(new, best, axis=(1, 2)))
    if max(unmoved, moved) < _AGREEING_PATCHES:
        return None
    return float(np.hypot(*best)) if moved > unmoved else 0.0


def fixed_view(frames: list[np.ndarray]) -> np.ndarray | None:
    """The first of frames from different episodes, if they share enough detail to show a move."""
    return frames[0] if all(shift(frames[0], frame) == 0 for frame in frames[1:]) else None


def _agreement(old: np.ndarray, new: np.ndarray) -> int:
    """The number of patches in which two gradient images [2, H, W] show the same texture."""
    height, width = (side // _GRID for side in old.shape[1:])

    def patch_means(values: np.ndarray) -> np.ndarray:
        cut = values.sum(axis=0)[: height * _GRID, : width * _GRID]
        return cut.reshape(_GRID, height, _GRID, width).mean(axis=(1, 3))

    power = np.sqrt(patch_means(old * old) * patch_means(new * new))
    alike = patch_means(old * new) > _LEAST_CORRELATION * power
    return int((alike & (power > _LEAST_TEXTURE**2)).sum())
