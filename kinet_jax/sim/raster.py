"""Anti-aliased drawing of convex quadrilaterals, each within a small window of the picture.

A quadrilateral is [4, 2]: the column and row of each corner, anticlockwise on the screen.
"""

import jax
import jax.numpy as jnp


def paint(quads: jax.Array, values: jax.Array, size: int, window: int) -> jax.Array:
    """Draws quads [Q, 4, 2] front to back, each with its values [Q, C]; none may exceed `window`.

    Returns [1 + C, size, size]: the covered share of each pixel, then the values weighted by it.
    Shares add up until a pixel is full, which leaves no seam between faces that meet.
    """
    origins = jnp.clip(jnp.floor(quads.min(1) - 0.5), 0, size - window)
    shares = jax.vmap(_coverage, (0, None))(quads - origins[:, None], window)
    values = jnp.concatenate([jnp.ones((len(values), 1)), values], -1)
    channels = values.shape[1]

    def draw(canvas: jax.Array, face: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
        (column, row), share, value = face
        patch = jax.lax.dynamic_slice(canvas, (0, row, column), (channels, window, window))
        patch += jnp.minimum(share, 1 - patch[0]) * value[:, None, None]
        return jax.lax.dynamic_update_slice(canvas, patch, (0, row, column)), None

    faces = origins.astype(jnp.int32), shares, values
    return jax.lax.scan(draw, jnp.zeros((channels, size, size)), faces)[0]


def _coverage(quad: jax.Array, size: int) -> jax.Array:
    """The share [size, size] of each pixel that is inside; a quad of one point covers nothing."""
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
