"""The colours, textures and light of a scene."""

from typing import NamedTuple

import numpy as np

from kinet_jax.sim import geometry
from kinet_jax.sim.camera import Camera

MAX_SHADOW_LENGTH = 1.0  # In object heights.

_ONE_COLOUR_SHARE = 0.25  # Of scenes.
_TWO_TONE_SHARE = 0.5  # Of objects.
_STRIPED_SHARE = 0.5  # Of objects.


class Look(NamedTuple):
    """Reflectances and light are in [0, 1] for red, green and blue."""

    table: np.ndarray  # [3, H, W] or [3, 1, 1]: its reflectance, as the camera sees it.
    colours: np.ndarray  # [N, parts, 3]
    light: np.ndarray  # [3], the unit vector towards it.
    ambient: np.ndarray  # [3]
    diffuse: np.ndarray  # [3]
    stripes: np.ndarray  # [N, 3]: the wave vector on each top, in radians a metre, and its depth.


def plain_look(colours: np.ndarray) -> Look:
    """Objects of colours [N, 3] under a fixed light, on white: few random colours are near it."""
    light = np.array([-0.3, -0.4, 1.0])
    return Look(
        table=np.ones((3, 1, 1)),
        colours=np.stack([colours, colours], 1),
        light=light / np.linalg.norm(light),
        ambient=np.full(3, 0.45),
        diffuse=np.full(3, 0.55),
        stripes=np.zeros_like(colours),
    )


def realistic_look(
    colours: np.ndarray, camera: Camera, size: int, rng: np.random.Generator
) -> Look:
    """A random table top and light, and objects that elaborate on colours [N, 3]."""
    count = len(colours)
    second = np.where(rng.random((count, 1)) < _TWO_TONE_SHARE, rng.random((count, 3)), colours)
    one_colour = rng.random() < _ONE_COLOUR_SHARE
    part_colours = np.stack([colours, second], 1)
    depths = rng.uniform(0.1, 0.5, (count, 1)) * (rng.random((count, 1)) < _STRIPED_SHARE)
    slope = rng.uniform(0.3, MAX_SHADOW_LENGTH)
    light = np.append(slope * geometry.unit(np.array(rng.uniform(0, 2 * np.pi))), 1)
    brightness = rng.uniform(0.8, 1.25) * rng.uniform(0.92, 1.08, 3)
    ambient_share = rng.uniform(0.4, 0.7)
    return Look(
        table=_table_top(camera, size, rng),
        colours=np.broadcast_to(colours[0], part_colours.shape) if one_colour else part_colours,
        light=light / np.linalg.norm(light),
        ambient=brightness * ambient_share,
        diffuse=brightness * (1 - ambient_share),
        stripes=np.concatenate([_wave_vectors(count, 0.02, 0.04, rng), depths], -1),
    )


def _table_top(camera: Camera, size: int, rng: np.random.Generator) -> np.ndarray:
    """Wood, stone or checked cloth, unevenly lit: [3, size, size]."""
    centres = np.arange(size) + 0.5
    points = np.stack(camera.unproject(centres, centres[:, None], 0), -1).astype(np.float32)
    points = geometry.rotate(points, np.float32(rng.uniform(0, np.pi)))

    def noise(shortest: float, longest: float, stretch: float = 1) -> np.ndarray:
        waves = _wave_vectors(8, shortest, longest, rng) / [1, stretch]
        phases = points @ waves.T + rng.uniform(0, 2 * np.pi, len(waves))
        return np.sin(phases.astype(np.float32)).sum(-1) / 2

    across, along = np.moveaxis(points * 2 * np.pi / rng.uniform(0.03, 0.09), -1, 0)
    match rng.choice(["wood", "stone", "cloth"]):
        case "wood":
            tint = np.array([1, 0.78, 0.55])
            pattern = 0.6 * np.sin(across + 1.5 * noise(0.08, 0.3, 4)) + 0.4 * noise(0.02, 0.05, 8)
        case "stone":
            tint = np.ones(3)
            pattern = 0.5 * noise(0.08, 0.3) + 0.3 * noise(0.02, 0.06)
        case _:
            tint = rng.uniform(0.6, 1, 3)
            pattern = (np.tanh(3 * np.sin(across)) + np.tanh(3 * np.sin(along))) / 2
    colour = tint * rng.uniform(0.55, 0.9) * rng.uniform(0.94, 1.06, 3)
    shade = (1 + rng.uniform(0.05, 0.18) * pattern) * (1 + 0.05 * noise(0.8, 2))
    return (colour[:, None, None] * shade).astype(np.float32)


def _wave_vectors(
    count: int, shortest: float, longest: float, rng: np.random.Generator
) -> np.ndarray:
    """Waves [count, 2] in any direction, with wavelengths between two bounds in metres."""
    numbers = 2 * np.pi / rng.uniform(shortest, longest, (count, 1))
    return numbers * geometry.unit(rng.uniform(0, 2 * np.pi, count))
