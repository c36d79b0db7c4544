"""Draws what an episode looks like: its table top, light and paint. Colours are RGB in [0, 1]."""

import colorsys
from typing import NamedTuple

import numpy as np

from data_gen import textures
from data_gen.config import RigConfig
from data_gen.shapes import MAX_PARTS

NO_TEXTURE = -1

_PLAIN_TABLE = np.array([0.62, 0.66, 0.6])
_OAK = np.array([0.86, 0.7, 0.5])
# Nobody would film an object that they cannot see against the table.
_LEAST_CONTRAST = 0.25
_TEXTURE_BRIGHTNESS = 0.8
_MULTICOLOURED_SHARE = 0.4
_PATTERNED_SHARE = 0.4


class TableTop(NamedTuple):
    colour: np.ndarray  # [3]
    texture: int  # An index into `textures.table_tops`.
    pose: np.ndarray  # [3]: how the texture is shifted, in metres, and turned.


class Light(NamedTuple):
    direction: np.ndarray  # [3], the way that it shines.
    diffuse: np.ndarray  # [3]
    ambient: np.ndarray  # [3]


class Look(NamedTuple):
    table: TableTop
    light: Light
    colours: np.ndarray  # [N, MAX_PARTS, 3]
    patterns: np.ndarray  # [N]: indices into `textures.object_patterns`.


def sample_look(config: RigConfig, rng: np.random.Generator) -> Look:
    # Generators of their own keep the light the same when only the table changes.
    table_rng, light_rng, rng = rng.spawn(3)
    table, light = _table_top(config, table_rng), _light(config, light_rng)
    count = config.num_objects
    backdrop = table.colour * (_TEXTURE_BRIGHTNESS if config.realistic else 1)
    colours = np.array([[_paint(backdrop, rng) for _ in range(MAX_PARTS)] for _ in range(count)])
    if not config.realistic:
        return Look(table, light, colours[:, [0] * MAX_PARTS], np.full(count, NO_TEXTURE))
    one_colour = rng.random(count) > _MULTICOLOURED_SHARE
    patterns = rng.integers(len(textures.object_patterns()), size=count)
    patterns[rng.random(count) > _PATTERNED_SHARE] = NO_TEXTURE
    colours[one_colour] = colours[one_colour, :1]
    if rng.random() < config.same_colour:
        colours[:2], patterns[:2] = colours[0, 0], patterns[0]
    return Look(table, light, colours, patterns)


def _table_top(config: RigConfig, rng: np.random.Generator) -> TableTop:
    if not config.realistic:
        return TableTop(_PLAIN_TABLE, NO_TEXTURE, np.zeros(3))
    if config.table == "fixed":
        return TableTop(_OAK, 0, np.zeros(3))
    colour = np.array(colorsys.hsv_to_rgb(*rng.uniform((0, 0, 0.5), (1, 0.45, 1))))
    bounds = np.array([textures.TABLE_TEXTURE_SPAN / 2, textures.TABLE_TEXTURE_SPAN / 2, np.pi])
    texture = int(rng.integers(len(textures.table_tops(config.table))))
    return TableTop(colour, texture, rng.uniform(-bounds, bounds))


def _light(config: RigConfig, rng: np.random.Generator) -> Light:
    if config.realistic:
        tilt, azimuth = np.radians(rng.uniform((15, 0), (45, 360)))
        diffuse, ambient, warmth = rng.uniform((0.45, 0.3, -0.08), (0.7, 0.45, 0.08))
    else:
        tilt, azimuth = np.radians((25, 130))
        diffuse, ambient, warmth = 0.65, 0.35, 0.0
    direction = np.append(
        np.sin(tilt) * np.array([np.cos(azimuth), np.sin(azimuth)]), -np.cos(tilt)
    )
    colour = config.light_scale * np.array([1 + warmth, 1, 1 - warmth])
    return Light(direction, diffuse * colour, ambient * colour)


def _paint(backdrop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    while True:
        colour = rng.random(3)
        if np.linalg.norm(colour - backdrop) > _LEAST_CONTRAST:
            return colour
