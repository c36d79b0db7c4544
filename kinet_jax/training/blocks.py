"""Drawn blocks for collages: sharp corners, side faces and shadows with no error in the labels.

Cut-outs show what the user's things look like, but their outlines are only as good as a matte.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import geometry
from kinet_jax.training import staging
from kinet_jax.training.cutouts import Style
from kinet_jax.training.staging import PIECES, Dice, Layer

_PARTS = 3
_RIM_POINTS = 40
_SUBPIXELS = 3


class _Part(NamedTuple):
    """An upright box or elliptic cylinder; lengths are in pixels."""

    centre: jax.Array  # [2]
    angle: jax.Array  # []
    half: jax.Array  # [2]: half its length and width.
    round: jax.Array  # bool []

    def rim(self) -> jax.Array:
        circle = geometry.direction(jnp.arange(_RIM_POINTS) * 2 * jnp.pi / _RIM_POINTS)
        points = jnp.where(self.round, circle, circle / jnp.abs(circle).max(-1, keepdims=True))
        return self.centre + geometry.rotate(points * self.half, self.angle)

    def trace(self, grid: jax.Array, sweep: jax.Array) -> jax.Array:
        """The greatest share [G, G] of `sweep` [2] by which the part, shifted, covers each point.

        With the lean as the sweep that is the height seen: 1 on the top, negative for a miss.
        """
        x, y = self._local(grid[None, :], grid[:, None])
        pace = geometry.rotate(sweep, -self.angle) / self.half
        pace = jnp.where(jnp.abs(pace) < 1e-4, 1e-4, pace)
        middle_x, middle_y, (reach_x, reach_y) = x / pace[0], y / pace[1], 1 / jnp.abs(pace)
        enters = jnp.maximum(middle_x - reach_x, middle_y - reach_y)
        leaves = jnp.minimum(middle_x + reach_x, middle_y + reach_y)
        speed = jnp.sum(pace**2)
        middle = (x * pace[0] + y * pace[1]) / speed
        chord = 1 / speed - ((x * pace[1] - y * pace[0]) / speed) ** 2
        reach = jnp.where(chord > 0, jnp.sqrt(jnp.abs(chord)), -1)
        enters = jnp.where(self.round, middle - reach, enters)
        leaves = jnp.where(self.round, middle + reach, leaves)
        return jnp.where((enters <= leaves) & (enters <= 1), jnp.minimum(leaves, 1), -1)

    def facing(self, grid: jax.Array, shift: jax.Array, light: jax.Array) -> jax.Array:
        """How squarely [G, G] the side at each point, less `shift` [2, G, G], faces `light` [2]."""
        x, y = self._local(grid[None, :] - shift[0], grid[:, None] - shift[1])
        end = jnp.abs(x) > jnp.abs(y)
        x, y = x * (self.round | end), y * (self.round | ~end)
        light = geometry.rotate(light, -self.angle)
        return x * light[0] + y * light[1]

    def _local(self, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        x, y = x - self.centre[0], y - self.centre[1]
        cos, sin = geometry.direction(self.angle)
        return (cos * x + sin * y) / self.half[0], (cos * y - sin * x) / self.half[1]


def _shapes(extent: jax.Array, dice: Dice) -> _Part:
    """Parts [PIECES, _PARTS] about each piece's origin; each abuts the first."""
    angle = dice(0, 2 * jnp.pi)
    # Pushing tends to lay sides flush.
    angle = jnp.where(dice() < 0.3, jnp.repeat(angle[::2], 2) + dice(-0.1, 0.1), angle)
    stretch = jnp.where(dice() < 0.3, dice(1, 3), 1)
    parts: list[_Part] = []
    for share in (1.0, 0.8, 0.2):
        half = extent * jnp.stack([dice(0.2, 0.6) * stretch, dice(0.16, 0.42)], axis=-1)
        is_round = dice() < 0.15
        half = jnp.where(is_round[:, None], extent * dice(0.3, 0.55)[:, None], half)
        half = jnp.where(dice()[:, None] < 0.5, half, half[:, ::-1])
        if not parts:
            parts.append(_Part(jnp.zeros((PIECES, 2)), angle, half, is_round))
            continue
        first = parts[0]
        apart = (first.half + half) * jnp.where(is_round | first.round, 0.7, 0.97)[:, None]
        along = jnp.abs(first.half - half) * jnp.clip(dice(-1.5, 1.5, 2), -1, 1)
        along *= ~(is_round | first.round)[:, None]
        on_end = (dice()[:, None] < 0.5) == jnp.array([True, False])
        centre = geometry.rotate(jnp.where(on_end, apart * jnp.sign(dice(-1, 1, 2)), along), angle)
        used = dice() < share
        part = _Part(centre, angle, half, is_round)
        parts.append(jax.tree.map(lambda a, b, used=used: jnp.where(used, a.T, b.T).T, part, first))
    return jax.tree.map(lambda *fields: jnp.stack(fields, axis=1), *parts)


def _shrink(fine: jax.Array) -> jax.Array:
    """The mean of each pixel's subpixels, [..., G, G] -> [..., S, S]."""
    for axis in (-2, -1):
        parts = (jax.lax.slice_in_dim(fine, at, None, _SUBPIXELS, axis) for at in range(_SUBPIXELS))
        fine = sum(parts, jnp.zeros(()))
    return fine / _SUBPIXELS**2


def draw(size: int, table: jax.Array, style: Style, dice: Dice) -> Layer:
    """PIECES blocks of the size of the user's things, on a picture of `size` pixels a side."""
    extent = style.extent * dice(0.8, 1.15)[0]
    parts = _shapes(extent, dice)
    rims = jax.vmap(jax.vmap(_Part.rim))(parts).reshape(PIECES, -1, 2)
    gap = jnp.where(dice() < 0.6, dice(-0.7, 0.3), dice(0, 4))[::2]
    parts = parts._replace(centre=parts.centre + staging.layout(rims, size, gap, dice)[:, None])
    # A camera looks down, or from the side with up at the top of the picture.
    oblique = dice(0.1, 0.5)[0] * geometry.direction(dice(-0.6, 0.6)[0] - jnp.pi / 2)
    lean = extent * jnp.where(dice()[0] < 0.5, dice(-0.17, 0.17, 2)[0], oblique)
    light = geometry.direction(dice(0, 2 * jnp.pi)[0])

    grid = (jnp.arange(size * _SUBPIXELS) + 0.5) / _SUBPIXELS - 0.5
    trace = jax.vmap(jax.vmap(_Part.trace, (0, None, None)), (0, None, None))
    heights = trace(parts, grid, lean)
    shown = staging.shown(_shrink(heights.max(axis=1) >= 0), dice)[:, None, None, None]
    heights = jnp.where(shown, heights, -1)

    alike = jnp.repeat(dice()[::2] < 0.25, 2)
    paint = staging.paints(table, alike, dice)
    patchy = (dice() < style.patchy_share) & ~alike
    patches = dice(0, 255, 3 * _PARTS).reshape(PIECES, _PARTS, 3)
    paints = jnp.where(patchy[:, None, None], patches, paint[:, None])
    ambient, diffuse = dice(0.35, 0.7)[0], dice(0.1, 0.7)[0]

    def draw_part(canvas: tuple, inputs: tuple) -> tuple[tuple, None]:
        part, seen, number = inputs
        facing = part.facing(grid, seen * lean[:, None, None], light)
        lit = jnp.where(seen < 1, ambient + diffuse * jnp.maximum(facing, 0), 1)
        drawn = (seen, lit, number)
        return jax.tree.map(
            lambda new, old: jnp.where(seen > canvas[0], new, old), drawn, canvas
        ), None

    blank = jnp.zeros(heights.shape[-2:])
    each = jax.tree.map(lambda field: jax.lax.collapse(field, 0, 2), (parts, heights))
    numbers = jnp.arange(PIECES * _PARTS)
    canvas = (blank, blank, jnp.full(blank.shape, -1))
    (_, lit, owner), _ = jax.lax.scan(draw_part, canvas, (*each, numbers))
    colour = paints.reshape(-1, 3).T[:, owner] * lit

    shadow = jnp.zeros((size, size))
    if style.has_shadows:
        cast = trace(parts, grid, -light * extent * dice(0.1, 0.6)[0])
        shadow = _shrink(jnp.any(shown & (cast >= 0), axis=(0, 1)) & (owner < 0))
    shares = _shrink(owner // _PARTS == jnp.arange(PIECES)[:, None, None])
    return Layer(jnp.moveaxis(_shrink(colour), 0, -1), shares, shadow)
