"""Procedural textures: square, seamless, with brightness in [0, 1] that a colour then tints."""

import functools

import numpy as np

from data_gen.config import Table

TABLE_TEXTURE_SPAN = 1.0  # Metres covered by one repeat.

_TABLE_PIXELS = 256
_PATTERN_PIXELS = 32
_TOPS_OF_A_KIND = 8


@functools.cache
def table_tops(table: Table) -> np.ndarray:
    """Textures [count, pixels, pixels]. No kind of unseen top occurs among the others."""
    rng = np.random.default_rng(0)
    if table == "fixed":
        return _wood(rng)[None]
    kinds = [_marble] if table == "unseen" else [_wood, _stone, _cloth, _tiles]
    return np.stack([kind(rng) for kind in kinds for _ in range(_TOPS_OF_A_KIND)]).clip(0, 1)


@functools.cache
def object_patterns() -> np.ndarray:
    """Textures [count, pixels, pixels] for one face of a part: stripes, checks, dots, blotches."""
    rng = np.random.default_rng(1)
    x, y = _phases(_PATTERN_PIXELS)
    marks = [
        mark
        for count in (2, 3)
        for mark in (
            np.sin(count * x) > 0,
            np.sin(count * (x + y)) > 0,
            np.sin(count * x) * np.sin(count * y) > 0,
            np.cos(count * x) + np.cos(count * y) < -0.6,
            _noise(rng, count, count, _PATTERN_PIXELS) > 0.2,
        )
    ]
    return 1 - 0.4 * np.stack(marks)


def _wood(rng: np.random.Generator) -> np.ndarray:
    _, y = _phases(_TABLE_PIXELS)
    rings = np.sin(rng.integers(14, 30) * y + 3 * _noise(rng, 1.5, 4))
    return (0.8 + 0.05 * rings + 0.04 * _noise(rng, 3, 60) + 0.03 * _noise(rng, 2, 6)).clip(0, 1)


def _stone(rng: np.random.Generator) -> np.ndarray:
    grain = rng.uniform(25, 60)
    return 0.8 + 0.06 * _noise(rng, grain, grain) + 0.03 * _noise(rng, 5, 5)


def _cloth(rng: np.random.Generator) -> np.ndarray:
    x, y = _phases(_TABLE_PIXELS)
    count = rng.integers(8, 24)
    plaid = np.sign(np.sin(count * x)) + np.sign(np.sin(count * y))
    return 0.8 + 0.04 * plaid + 0.03 * _noise(rng, 80, 80)


def _tiles(rng: np.random.Generator) -> np.ndarray:
    x, y = _phases(_TABLE_PIXELS)
    count = rng.integers(5, 12)
    joints = np.maximum(np.cos(count * x), np.cos(count * y)) > 0.98
    return 0.83 - 0.2 * joints + 0.03 * _noise(rng, 12, 12)


def _marble(rng: np.random.Generator) -> np.ndarray:
    veins = np.exp(-((_noise(rng, 4, 4) + 0.2 * _noise(rng, 16, 16)) ** 2) / 0.03)
    return 0.83 - 0.2 * veins + 0.03 * _noise(rng, 8, 8)


def _phases(pixels: int) -> tuple[np.ndarray, np.ndarray]:
    y, x = 2 * np.pi * (np.indices((pixels, pixels)) + 0.5) / pixels
    return x, y


def _noise(
    rng: np.random.Generator, cycles_x: float, cycles_y: float, pixels: int = _TABLE_PIXELS
) -> np.ndarray:
    """Smooth noise of unit variance, with detail up to about so many cycles across the square."""
    cycles = np.fft.fftfreq(pixels, 1 / pixels)
    passband = np.exp(-((cycles / cycles_x) ** 2) - (cycles[:, None] / cycles_y) ** 2)
    noise = np.fft.ifft2(passband * np.fft.fft2(rng.standard_normal((pixels, pixels)))).real
    return (noise - noise.mean()) / noise.std()
