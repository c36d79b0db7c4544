"""Keypoints: the nodes of the graph, read off the detector's maps."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax import devices
from kinet_jax.model import geometry
from kinet_jax.model.calibration import Calibration

OUTLINE_POINTS = 64
HARMONICS = 8
_RINGS = np.array([0.5, 1.0, 1.5, 2.0])  # In radii of gyration.
_PATCH = 36
_RIM_CELLS = 160
_SPECK = 0.02  # Pixels: the radius of nothing at all.
_COARSEST = 4.5  # Pixels of radius. A larger thing is no blurrier, or thin limbs would be lost.


class Keypoints(NamedTuple):
    """K keypoints in no fixed order, in the unit and frame of the actions.

    Only `position` and `angle` change when a thing moves; the rest describes it at angle 0.
    """

    position: jax.Array  # [K, 2]: the centre of the footprint.
    angle: jax.Array  # [K]: radians turned since the picture.
    present: jax.Array  # bool [K]; spare keypoints are absent.
    radius: jax.Array  # [K]: the footprint's radius of gyration.
    grain: jax.Array  # [K]: the length over which the outline is blended at a contact.
    outline: jax.Array  # [K, P, 2]: offsets from the centre; any prefix is evenly spread.
    normals: jax.Array  # [K, P, 2]: outwards.
    moments: jax.Array  # [K, rings, HARMONICS, 2]: the shape, in a form that is easy to turn.
    colour: jax.Array  # [K, 3]: relative to the table.

    @classmethod
    def absent(cls, count: int) -> "Keypoints":
        """Room for `count` keypoints, none of them present."""
        point, shape = (OUTLINE_POINTS, 2), (len(_RINGS), HARMONICS, 2)
        shapes = [(2,), (), (), (), (), point, point, shape, (3,)]
        blank = cls(*(jnp.ones((count, *each)) for each in shapes))
        return blank._replace(present=jnp.zeros(count, bool))

    def take(self, index: jax.Array) -> "Keypoints":
        return jax.tree.map(lambda field: jnp.asarray(field)[index], self)

    def at_angle(self, angle: jax.Array) -> "Keypoints":
        """The same footprints in the same poses, described so that those are called `angle` [K]."""
        back = (self.angle - angle)[:, None]
        return self._replace(
            angle=angle,
            outline=geometry.rotate(self.outline, back),
            normals=geometry.rotate(self.normals, back),
            moments=geometry.rotate(self.moments, back[..., None] * jnp.arange(HARMONICS)),
        )

    def outline_places(self) -> jax.Array:
        """The outlines on the table, [K, P, 2]."""
        return self.position[:, None] + geometry.rotate(self.outline, self.angle[:, None])


def describe(maps: jax.Array, image: jax.Array, calibration: Calibration) -> Keypoints:
    """Reduces maps [K, H, W] of a normalised image [H, W, 3] to keypoints."""
    places = calibration.places(geometry.pixel_grid(*maps.shape[1:]))
    speck = _SPECK * calibration.pixel
    spare = jax.tree.map(lambda field: jnp.zeros_like(field[0]), Keypoints.absent(1))
    spare = spare._replace(position=places[0, 0], radius=speck, grain=speck)

    def one_map(one: jax.Array) -> Keypoints:
        # Most scenes leave maps empty, and a CPU skips those.
        work = functools.partial(_describe_one, one, image, places, calibration)
        return jax.lax.cond(one.any(), work, lambda: spare)

    return devices.map_chunks(one_map, (maps,), devices.chunk_size(len(maps)))


def occupancy(coverage: jax.Array, calibration: Calibration) -> tuple[jax.Array, jax.Array]:
    """Where things may stand under coverage [H, W], and each pixel's area in typical pixels."""
    places = calibration.places(geometry.pixel_grid(*coverage.shape))
    down, across = (step / calibration.pixel for step in jnp.gradient(places, axis=(0, 1)))
    area = jnp.abs(down[..., 0] * across[..., 1] - down[..., 1] * across[..., 0])
    return _footprint(coverage, places, calibration), area


def _footprint(silhouette: jax.Array, places: jax.Array, calibration: Calibration) -> jax.Array:
    """A silhouette [H, W] is a footprint smeared from base to top. This undoes that, at places."""
    lean = calibration.lean(places) / 2
    ends = calibration.pixels(places + jnp.stack([lean, -lean])) + 1
    return jnp.minimum(*geometry.sample(jnp.pad(silhouette, 1), ends))


def _mean(values: jax.Array, weights: jax.Array) -> jax.Array:
    """The weighted mean of values [H, W, C]."""
    total = jnp.einsum("hw,hwc->c", weights, values, precision="highest")
    return total / (weights.sum() + 1e-9)


def _describe_one(
    silhouette: jax.Array, image: jax.Array, places: jax.Array, calibration: Calibration
) -> Keypoints:
    solid = silhouette > 0.3
    sides = [places[..., 0], places[..., 1], -places[..., 0], -places[..., 1]]
    extremes = jnp.stack([jnp.where(solid, side, -jnp.inf).max() for side in sides])
    extremes = jnp.where(solid.any(), extremes, jnp.stack([side[0, 0] for side in sides]))
    middle = (extremes[:2] - extremes[2:]) / 2
    cell = ((extremes[:2] + extremes[2:]).max() + 4 * calibration.pixel) / (_PATCH - 1)
    offsets = (geometry.pixel_grid(_PATCH, _PATCH) - (_PATCH - 1) / 2) * cell

    footprint = _footprint(silhouette, middle + offsets, calibration)

    centre = _mean(offsets, footprint)
    offsets -= centre
    distance = geometry.length(offsets)
    speck = _SPECK * calibration.pixel
    radius = jnp.sqrt(_mean(distance[..., None] ** 2, footprint)[0] + speck**2)
    outline, normals = _trace(footprint, offsets, cell)
    return Keypoints(
        position=middle + centre,
        angle=jnp.zeros(()),
        present=(footprint > 0.5).sum() * cell**2 > 3 * calibration.pixel**2,
        radius=radius,
        grain=0.2 * jnp.minimum(radius, _COARSEST * calibration.pixel),
        outline=outline,
        normals=normals,
        moments=_moments(footprint, offsets / distance[..., None], distance / radius),
        colour=_mean(image, (silhouette * silhouette) ** 4),
    )


def _trace(footprint: jax.Array, offsets: jax.Array, cell: jax.Array) -> tuple[jax.Array, ...]:
    """Evenly spread points [P, 2] on the half level of a footprint [G, G], and their normals."""
    inside = footprint > 0.5
    padded = jnp.pad(inside, 1)
    enclosed = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    counts = jnp.cumsum(inside & ~enclosed)
    cells = jnp.searchsorted(counts, jnp.arange(_RIM_CELLS) * counts[-1] // _RIM_CELLS + 1)

    def slope(field: jax.Array) -> jax.Array:
        return jnp.stack(jnp.gradient(field)[::-1], axis=-1).reshape(-1, 2)[cells]

    normals = -geometry.unit(slope(geometry.blur(footprint)))
    within = jnp.stack([cells % _PATCH, cells // _PATCH], axis=-1)
    inner, outer = footprint.ravel()[cells], geometry.sample(footprint, within + normals)
    crossing = jnp.clip((inner - 0.5) / jnp.maximum(inner - outer, 1e-3), 0, 1)
    points = offsets.reshape(-1, 2)[cells] + cell * crossing[:, None] * normals
    x, y = points.T

    def farthest(gaps: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        index = jnp.argmax(gaps)
        return jnp.minimum(gaps, (x - x[index]) ** 2 + (y - y[index]) ** 2), index

    _, order = jax.lax.scan(farthest, 4 * (x**2 + y**2), length=OUTLINE_POINTS)
    return points[order], normals[order]


def harmonics(heading: jax.Array, count: int = HARMONICS) -> jax.Array:
    """Unit vectors [..., count, 2] at 0, 1, 2... times the angle of `heading` [..., 2]."""
    powers = [jnp.zeros_like(heading).at[..., 0].set(1), heading]
    for order in range(2, count):
        powers.append(geometry.turn(powers[order // 2], powers[order - order // 2]))
    return jnp.stack(powers, axis=-2)


def _moments(footprint: jax.Array, heading: jax.Array, distance: jax.Array) -> jax.Array:
    rings = jnp.exp(-(((distance[..., None] - _RINGS) / 0.35) ** 2)) * footprint[..., None]
    moments = jnp.einsum("hwr,hwmc->rmc", rings, harmonics(heading), precision="highest")
    return moments / (footprint.sum() + 1e-9)
