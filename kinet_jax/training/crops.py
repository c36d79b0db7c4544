"""Small crops of frames, on which the detector trains many times faster than on whole ones."""

import numpy as np

_CROP = 40


def stack(rows: list[tuple]) -> tuple:
    """Rows of arrays -> one batched array for each column."""
    return tuple(map(np.stack, zip(*rows, strict=True)))


def window(rng: np.random.Generator, centre: np.ndarray, shape: tuple[int, ...]) -> tuple:
    """Slices of a square crop around a point near `centre` (row, column)."""
    size = min(_CROP, *shape)
    corner = np.clip(centre - rng.integers(size, size=2), 0, np.array(shape) - size)
    return tuple(slice(start, start + size) for start in corner)
