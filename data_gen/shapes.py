"""The recorder's objects: pairs of cuboids, discs, paddles and U-shapes. Lengths are in metres."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_gen.config import RigConfig
from kinet_jax.sim import geometry, scene
from kinet_jax.sim.config import SceneConfig

MAX_PARTS = 3

_SLABS_PER_DISC = 7
_LEAST_GAP = 0.008  # Between hulls: a disc reaches nearly half of this beyond its square.


class Part(NamedTuple):
    """An upright cuboid or cylinder, in the frame of its object."""

    x: float
    y: float
    length: float  # Along x.
    width: float  # Along y.
    is_round: bool = False

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.length, self.width

    @property
    def area(self) -> float:
        return self.length * self.width * (np.pi / 4 if self.is_round else 1)

    @property
    def geom_size(self) -> tuple[float, float, float]:
        """MuJoCo's half-sizes: a cylinder's are its radius and half its height."""
        half_height = geometry.OBJECT_HEIGHT / 2
        if self.is_round:
            return self.length / 2, half_height, 0.0
        return self.length / 2, self.width / 2, half_height


class Shape(NamedTuple):
    """Parts that do not overlap, with the origin at the centroid of their footprint."""

    parts: tuple[Part, ...]
    hull: np.ndarray  # [2, 4]: two abutting boxes near the outline, to aim and space objects by.


def sample_shapes(config: RigConfig, rng: np.random.Generator) -> list[Shape]:
    if not config.realistic:
        return [_cuboids(rng) for _ in range(config.num_objects)]
    kinds = rng.choice(4, config.num_objects, p=[0.45, 0.2, 0.15, 0.2])
    return [(_cuboids, _disc, _paddle, _u_shape)[kind](rng) for kind in kinds]


def scatter(hulls: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Uniform poses [N, 3] at which no two of the hulls [N, 2, 4] touch."""
    bounds = np.array([scene.CENTRE_RANGE, scene.CENTRE_RANGE, np.pi])
    while True:
        poses = rng.uniform(-bounds, bounds, (len(hulls), 3))
        if geometry.separation(hulls, poses).min() > _LEAST_GAP:
            return poses


def cover(shape: Shape, count: int) -> np.ndarray:
    """The footprint as `count` boxes [count, 4] that do not overlap.

    Cuboids are exact. A disc becomes slabs of its own area and centre, so that turning it hardly
    changes its overlap with itself. Boxes are halved until there are enough.
    """
    boxes = [box for part in shape.parts for box in (_slabs(part) if part.is_round else [part.box])]
    while len(boxes) < count:
        boxes += _halves(*boxes.pop(0))
    return np.array(boxes)


def cover_size(config: RigConfig) -> int:
    """The most boxes that a shape of this scene needs."""
    return _SLABS_PER_DISC + 1 if config.realistic else 2


def _cuboids(rng: np.random.Generator) -> Shape:
    boxes = scene.sample_scene(SceneConfig(num_objects=1), rng).boxes[0]
    return _centred([Part(*box) for box in boxes.tolist()], boxes)


def _disc(rng: np.random.Generator) -> Shape:
    diameter = rng.uniform(0.036, 0.06)
    disc = Part(0, 0, diameter, diameter, is_round=True)
    return _centred([disc], _halves(0, 0, disc.area**0.5, disc.area**0.5))


def _paddle(rng: np.random.Generator) -> Shape:
    diameter, length, width = rng.uniform((0.036, 0.025, 0.018), (0.05, 0.04, 0.022))
    disc = Part(0, 0, diameter, diameter, is_round=True)
    side = disc.area**0.5
    # The handle begins just inside the disc, where the square ends, so no slit shows between them.
    handle = Part((side + length) / 2, 0, length, width)
    return _centred([disc, handle], [(0, 0, side, side), handle.box])


def _u_shape(rng: np.random.Generator) -> Shape:
    wall, depth, opening = rng.uniform((0.016, 0.02, 0.02), (0.02, 0.035, 0.035))
    width = opening + 2 * wall
    base = Part(0, 0, wall, width)
    arms = [Part((wall + depth) / 2, side * (opening + wall) / 2, depth, wall) for side in (-1, 1)]
    return _centred([base, *arms], [base.box, (arms[0].x, 0, depth, width)])


def _centred(parts: Sequence[Part], hull: Sequence[Sequence[float]] | np.ndarray) -> Shape:
    x, y = np.average([(part.x, part.y) for part in parts], 0, [part.area for part in parts])
    moved = tuple(part._replace(x=part.x - x, y=part.y - y) for part in parts)
    return Shape(moved, np.asarray(hull) - (x, y, 0, 0))


def _halves(
    x: float, y: float, length: float, width: float
) -> list[tuple[float, float, float, float]]:
    return [(x + side * length / 4, y, length / 2, width) for side in (-1, 1)]


def _slabs(disc: Part) -> list[tuple[float, float, float, float]]:
    length = 0.96 * disc.length / _SLABS_PER_DISC
    offsets = length * (np.arange(_SLABS_PER_DISC) - (_SLABS_PER_DISC - 1) / 2)
    chords = np.sqrt(disc.length**2 - 4 * offsets**2)
    widths = chords * disc.area / (length * chords.sum())
    return [(disc.x + x, disc.y, length, width) for x, width in zip(offsets, widths, strict=True)]
