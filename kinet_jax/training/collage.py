"""Collages: cut-outs pasted on real frames, whose coverage and seams are known exactly.

Real frames say which things move, but not where an outline runs inside a pixel or where two
things meet. A collage has both by construction, and needs no labels.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import geometry
from kinet_jax.model.detector import dilate
from kinet_jax.training.cutouts import Cutouts

PIECES = 4  # Two pairs that touch.
_BAND = 1.5  # Pixels.


class Backdrop(NamedTuple):
    image: jax.Array  # [S, S, 3] in 0..255
    coverage: jax.Array  # [S, S], as in `Material`
    table: jax.Array  # [3]: the median colour of the whole frame.


class Collage(NamedTuple):
    image: jax.Array  # [S, S, 3] in 0..255
    targets: jax.Array  # [S, S, 2]: coverage and seam.
    known: jax.Array  # [S, S]: where the targets hold.


class _Dice:
    """Hands out uniform numbers from one draw; a draw for each would triple the compile time."""

    def __init__(self, key: jax.Array):
        self._numbers = jax.random.uniform(key, (PIECES, 56))
        self._used = 0

    def __call__(self, low: float = 0, high: float = 1, size: int = 0) -> jax.Array:
        """One number [PIECES], or `size` numbers [PIECES, size], for each piece."""
        numbers = self._numbers[:, self._used : self._used + max(size, 1)]
        self._used += max(size, 1)
        return low + (high - low) * (numbers if size else numbers[:, 0])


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


def _warps(outlines: jax.Array, dice: _Dice) -> _Warp:
    axis = dice(0, 2 * jnp.pi)
    extent = geometry.rotate(outlines, -axis[:, None]).max(axis=1)
    grown = dice()[:, None] < 0.4
    growth = grown * jnp.maximum(dice(-2, 5, 2), 0) * extent.mean(axis=1, keepdims=True)
    scale = jnp.where(grown, dice(0.55, 1.1, 2), dice(0.85, 1.15)[:, None])
    # Pieces stay nearly upright, because side faces point the same way all over a picture.
    return _Warp(axis, dice(-0.25, 0.25), scale, dice(0.2, 0.85, 2) * extent, growth)


def _layout(outlines: jax.Array, size: int, gap: jax.Array, dice: _Dice) -> jax.Array:
    """Centres [PIECES, 2] that bring each odd one of outlines [PIECES, P, 2] against the even."""
    heading = dice(0, 2 * jnp.pi)[::2]
    x, y = jnp.moveaxis(geometry.rotate(outlines, -jnp.repeat(heading, 2)[:, None]), -1, 0)
    abreast = jnp.abs(y[::2, :, None] - y[1::2, None]) < 1
    needs = jnp.where(abreast, x[::2, :, None] - x[1::2, None], 0).max(axis=2)
    contact = outlines[::2][jnp.arange(PIECES // 2), needs.argmax(axis=1)]
    apart = (needs.max(axis=1) + gap)[:, None] * geometry.direction(heading)
    first = dice(0.15 * size, 0.85 * size, 2)[::2] - contact
    return jnp.stack([first, first + apart], axis=1).reshape(PIECES, 2)


def _recolour(colours: jax.Array, table: jax.Array, alike: jax.Array, dice: _Dice) -> jax.Array:
    """Keeps each piece's colours [PIECES, S, S, 3], or only their light and dark."""
    offset = dice(-1, 1, 3)
    offset *= dice(12, 50)[:, None] / jnp.linalg.norm(offset, axis=-1, keepdims=True)
    paint = jnp.where(dice()[:, None] < 0.2, table + offset, dice(0, 255, 3))
    paint = jnp.where(alike[:, None], jnp.repeat(paint[::2], 2, axis=0), paint)
    brightness = colours.mean(axis=-1, keepdims=True) + 5
    shading = brightness / jnp.quantile(brightness[:, ::3, ::3], 0.7, (1, 2), keepdims=True)
    repaint = alike | (dice() < 0.4)
    return jnp.where(repaint[:, None, None, None], paint[:, None, None] * shading, colours)


def _coverage(level: jax.Array) -> jax.Array:
    """The share of each pixel [..., S, S] inside the zero line of a smooth field."""
    down, across = jnp.gradient(level, axis=(-2, -1))
    return jnp.clip(0.5 + level / (jnp.hypot(down, across) + 1e-3) * 0.8, 0, 1)


def compose(backdrop: Backdrop, pieces: Cutouts, has_shadows: bool, key: jax.Array) -> Collage:
    """Pastes PIECES cut-outs on one backdrop, with side faces, shadows, blur and noise."""
    dice_key, noise_key = jax.random.split(key)
    dice = _Dice(dice_key)
    size = backdrop.image.shape[0]
    # Each pair is two things of any colour, two of one colour, or welded into one thing.
    kind = jnp.repeat(dice()[::2], 2)
    alike, welded = kind < 0.45, kind < 0.25
    gap = jnp.where(alike | (dice() < 0.6), dice(-0.5, 2), dice(-4, 4))
    gap = jnp.where(welded, dice(-6, -2), gap)[::2]
    outlines = jnp.asarray(pieces.outline)
    warps = _warps(outlines, dice)
    centres = _layout(jax.vmap(_Warp.apply)(warps, outlines), size, gap, dice)
    colours = _recolour(jnp.asarray(pieces.colour, jnp.float32), backdrop.table, alike, dice)
    middle = (pieces.level.shape[-1] - 1) / 2

    def source(shift: jax.Array | float) -> jax.Array:
        offsets = geometry.pixel_grid(size, size) - (centres + shift)[:, None, None]
        return jax.vmap(_Warp.undo)(warps, offsets) + middle

    def silhouettes(shift: jax.Array | float) -> jax.Array:
        return _coverage(jax.vmap(geometry.sample)(pieces.level, source(shift)))

    tops = silhouettes(0.0)
    wholes = jnp.maximum(tops, silhouettes(dice(-1.2, 1.2, 2)[0] * (dice()[0] < 0.7)))
    nearest = jnp.clip(jnp.round(source(0.0)).astype(int), 0, pieces.level.shape[-1] - 1)
    textures = jax.vmap(lambda colour, at: colour[at[..., 1], at[..., 0]])(colours, nearest)
    # The second pair gives way, so that things overlap only as `_layout` meant them to.
    shown = jnp.array([True, dice()[0] < 0.85, True, dice()[0] < 0.7])
    clash = (wholes[2:] * wholes[:2].max(axis=0)).sum(axis=(1, 2)) > 2
    shown = shown.at[2:].set(shown[2:] & ~clash)[:, None, None]
    tops, wholes = tops * shown, wholes * shown

    image = backdrop.image.astype(jnp.float32)
    if has_shadows:
        cast = dice(-0.06 * size - 1, 0.06 * size + 1, 2)[0]
        shadow = (jnp.maximum(silhouettes(cast), silhouettes(cast / 2)) * shown).max(axis=0)
        image *= 1 - dice(0, 0.6)[0] * shadow[..., None]
    side_light = dice(0.4, 1.1)
    owner = jnp.zeros((size, size))
    total = jnp.zeros((size, size))
    for piece in range(PIECES):
        top, whole = tops[piece], wholes[piece]
        lit = top + side_light[piece] * (whole - top)
        pasted = image * (1 - whole[..., None]) + textures[piece] * lit[..., None]
        joins = welded[piece] & (piece % 2 == 1)
        # No side face shows inside a weld, and sides are darker than tops.
        hidden = joins * wholes[piece - 1][..., None]
        image = pasted + hidden * jnp.maximum(image - pasted, 0)
        owner = jnp.where(whole > jnp.maximum(0.5 * total, 0.15), piece + 1 - joins, owner)
        total += whole * (1 - total)
    # A seam pixel has two owners within its reach.
    seam = dilate(owner) + dilate(jnp.where(owner > 0, PIECES + 1 - owner, 0)) > PIECES + 1

    grey = image.mean(axis=-1, keepdims=True)
    bleed = jnp.clip(dice(-2, 1)[0], 0, 1)  # JPEG and video keep colour at half the resolution.
    image += bleed * (geometry.blur(image - grey) - (image - grey))
    image += jnp.clip(dice(-4, 4)[0], 0, 4) * jax.random.normal(noise_key, (size, size, 3))
    near_piece = dilate(dilate(total)) > 0.1
    known = (backdrop.coverage == 0) | ((backdrop.coverage == 1) & ~near_piece)
    targets = jnp.stack([jnp.maximum(total, backdrop.coverage == 1), seam], axis=-1)
    return Collage(jnp.clip(image, 0, 255), targets, known)
