"""Anti-aliased drawing of convex quadrilaterals, each within a small window of the picture."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Patches(NamedTuple):
    origins: jax.Array  # [Q, 2]: the column and row at which each window begins.
    shares: jax.Array  # [Q, window, window]: how much of each pixel is covered.


def rasterise(quads: jax.Array, size: int, window: int) -> Patches:
    """Patches for quads [Q, 4, 2] of columns and rows, whose corners go anticlockwise on screen.

    A quad must fit in `window` - 2 pixels. One whose corners coincide covers nothing.
    """
    origins = jnp.clip(jnp.floor(quads.min(1) - 0.5), 0, size - window)
    return Patches(origins, jax.vmap(_coverage, (0, None))(quads - origins[:, None], window))


def composite(patches: Patches, values: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
    """Draws patches front to back, with values that broadcast to [Q, C, window, window].

    Returns the covered share [size, size] of each pixel, and the values [C, size, size] weighted
    by it. Shares add up until a pixel is full, which leaves no seam between faces that meet.
    """
    values = jnp.concatenate([jnp.ones_like(values[:, :1]), values], 1)
    channels = values.shape[1]

    def draw(canvas: jax.Array, patch: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
        (column, row), share, value = patch
        under = jax.lax.dynamic_slice(canvas, (0, row, column), (channels, *share.shape))
        over = under + jnp.minimum(share, 1 - under[0]) * value
        return jax.lax.dynamic_update_slice(canvas, over, (0, row, column)), None

    inputs = patches.origins.astype(int), patches.shares, values
    canvas, _ = jax.lax.scan(draw, jnp.zeros((channels, size, size)), inputs)
    return canvas[0], canvas[1:]


def _coverage(quad: jax.Array, size: int) -> jax.Array:
    """The share [size, size] of each pixel that is inside a quad."""
    edges = jnp.roll(quad, -1, 0) - quad
    normals = jnp.stack([edges[:, 1], -edges[:, 0]], -1)
    normals /= jnp.maximum(abs(normals).max(-1, keepdims=True), 1e-9)
    centres = jnp.arange(size) + 0.5
    by_column = normals[:, :1] * (centres - quad[:, :1]) + 0.5
    by_row = normals[:, 1:] * (centres - quad[:, 1:])
    a, b, c, d = (jnp.clip(by_column[i] + by_row[i, :, None], 0, 1) for i in range(4))
    # Opposite edges bound a band, whose share stays right when it is thinner than a pixel.
    share = jnp.maximum(a + c - 1, 0) * jnp.maximum(b + d - 1, 0)
    # The bands of a sliver run on together far beyond its ends.
    near = (centres > quad.min(0)[:, None] - 0.5) & (centres < quad.max(0)[:, None] + 0.5)
    return jnp.where(near[0] & near[1, :, None], share, 0)
