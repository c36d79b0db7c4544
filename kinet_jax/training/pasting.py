"""Cut-outs for collages: the user's own things, stretched, repainted and pushed together."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import geometry
from kinet_jax.training import staging
from kinet_jax.training.cutouts import Cutouts, Style
from kinet_jax.training.staging import Dice, Layer

_BAND = 1.5  # Pixels.


class _Warp(NamedTuple):
    """Draws a piece out at one narrow band along each of two axes, which grows limbs on it.

    Otherwise the detector would take any thing that is longer or more branched than those of
    the training data for several.
    """

    axis: jax.Array  # []
    tilt: jax.Array  # []
    scale: jax.Array  # [2]
    band: jax.Array  # [2]: where along each axis.
    growth: jax.Array  # [2]

    def _shift(self, points: jax.Array, width: jax.Array | float) -> jax.Array:
        return self.growth * jnp.clip((points - self.band) / width, -0.5, 0.5)

    def apply(self, points: jax.Array) -> jax.Array:
        points = geometry.rotate(points, -self.axis)
        points += self._shift(points, _BAND)
        return geometry.rotate(points * self.scale, self.axis + self.tilt)

    def undo(self, points: jax.Array) -> jax.Array:
        points = geometry.rotate(points, -self.axis - self.tilt) / self.scale
        return geometry.rotate(points - self._shift(points, _BAND + self.growth), self.axis)


def _warps(outlines: jax.Array, dice: Dice) -> _Warp:
    axis = dice(0, 2 * jnp.pi)
    extent = geometry.rotate(outlines, -axis[:, None]).max(axis=1)
    grown = dice()[:, None] < 0.25
    growth = grown * jnp.maximum(dice(-2, 5, 2), 0) * extent.mean(axis=1, keepdims=True)
    scale = jnp.where(grown, dice(0.55, 1.1, 2), dice(0.85, 1.15)[:, None])
    # Pieces stay nearly upright, because side faces point the same way all over a picture.
    return _Warp(axis, dice(-0.25, 0.25), scale, dice(0.2, 0.85, 2) * extent, growth)


def _recolour(colours: jax.Array, table: jax.Array, alike: jax.Array, dice: Dice) -> jax.Array:
    """Keeps each piece's colours [PIECES, S, S, 3], or only their light and dark."""
    brightness = colours.mean(axis=-1, keepdims=True) + 5
    shading = brightness / jnp.quantile(brightness[:, ::3, ::3], 0.7, (1, 2), keepdims=True)
    repainted = staging.paints(table, alike, dice)[:, None, None] * shading
    return jnp.where((alike | (dice() < 0.25))[:, None, None, None], repainted, colours)


def _coverage(level: jax.Array) -> jax.Array:
    """The share of each pixel [..., S, S] inside the zero line of a smooth field."""
    down, across = jnp.gradient(level, axis=(-2, -1))
    return jnp.clip(0.5 + level / (jnp.hypot(down, across) + 1e-3) * 0.8, 0, 1)


def paste(size: int, table: jax.Array, style: Style, dice: Dice, pieces: Cutouts) -> Layer:
    """PIECES cut-outs on a picture of `size` pixels a side."""
    alike = jnp.repeat(dice()[::2] < 0.2, 2)
    # Deep overlap is occlusion, which cannot be seen between things of one flat colour.
    gap = jnp.where(alike | (dice() < 0.6), dice(-0.7, 1.5), dice(-4, 4))[::2]
    outlines = jnp.asarray(pieces.outline)
    warps = _warps(outlines, dice)
    centres = staging.layout(jax.vmap(_Warp.apply)(warps, outlines), size, gap, dice)
    side = pieces.level.shape[-1]

    def source(shift: jax.Array | float) -> jax.Array:
        offsets = geometry.pixel_grid(size, size) - (centres + shift)[:, None, None]
        return jax.vmap(_Warp.undo)(warps, offsets) + (side - 1) / 2

    def silhouettes(shift: jax.Array | float) -> jax.Array:
        return _coverage(jax.vmap(geometry.sample)(jnp.asarray(pieces.level), source(shift)))

    wholes = silhouettes(0.0)
    shown = staging.shown(wholes, dice)[:, None, None]
    wholes *= shown
    shares = wholes * jax.lax.cumprod(jnp.roll(1 - wholes, 1, axis=0).at[0].set(1))
    colours = _recolour(jnp.asarray(pieces.colour, jnp.float32), table, alike, dice)
    nearest = jnp.clip(jnp.round(source(0.0)).astype(int), 0, side - 1)
    textures = jax.vmap(lambda colour, at: colour[at[..., 1], at[..., 0]])(colours, nearest)
    shadow = jnp.zeros((size, size))
    if style.has_shadows:
        cast = style.extent * dice(-0.45, 0.45, 2)[0]
        shadow = (jnp.maximum(silhouettes(cast), silhouettes(cast / 2)) * shown).max(axis=0)
    return Layer(jnp.sum(textures * shares[..., None], axis=0), shares, shadow * (1 - sum(shares)))
