"""What every collage shares: chance, the layout of its pieces and their paint."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import geometry

PIECES = 4  # Two pairs that touch.
_DRAWS = 96


class Layer(NamedTuple):
    """Pieces to lay over a backdrop."""

    colour: jax.Array  # [S, S, 3] in 0..255, times the coverage.
    shares: jax.Array  # [PIECES, S, S]: how much of each pixel each piece shows in.
    shadow: jax.Array  # [S, S]: how much of each pixel is table in shadow.


class Dice:
    """Hands out uniform numbers from one draw; a draw for each would triple the compile time."""

    def __init__(self, key: jax.Array):
        self._numbers = jax.random.uniform(key, (PIECES, _DRAWS))
        self._used = 0

    def __call__(self, low: float = 0, high: float = 1, size: int = 0) -> jax.Array:
        """One number [PIECES], or `size` numbers [PIECES, size], for each piece."""
        first, self._used = self._used, self._used + max(size, 1)
        numbers = jax.lax.slice_in_dim(self._numbers, first, self._used, axis=1)
        return low + (high - low) * (numbers if size else numbers[:, 0])


def layout(outlines: jax.Array, size: int, gap: jax.Array, dice: Dice) -> jax.Array:
    """Centres [PIECES, 2] that bring each odd one of outlines [PIECES, P, 2] against the even."""
    heading = dice(0, 2 * jnp.pi)[::2]
    x, y = jnp.moveaxis(geometry.rotate(outlines, -jnp.repeat(heading, 2)[:, None]), -1, 0)
    abreast = jnp.abs(y[::2, :, None] - y[1::2, None]) < 1
    needs = jnp.where(abreast, x[::2, :, None] - x[1::2, None], 0).max(axis=2)
    contact = outlines[::2][jnp.arange(PIECES // 2), needs.argmax(axis=1)]
    apart = (needs.max(axis=1) + gap)[:, None] * geometry.direction(heading)
    first = dice(0.15 * size, 0.85 * size, 2)[::2] - contact
    return jnp.stack([first, first + apart], axis=1).reshape(PIECES, 2)


def shown(silhouettes: jax.Array, dice: Dice) -> jax.Array:
    """Which of silhouettes [PIECES, S, S] to show: the second pair gives way to the first."""
    clash = (silhouettes[2:] * silhouettes[:2].max(axis=0)).sum(axis=(1, 2)) > 2
    return (dice() < jnp.array([1, 0.85, 1, 0.7])) & ~jnp.pad(clash, (2, 0))


def paints(table: jax.Array, alike: jax.Array, dice: Dice) -> jax.Array:
    """Colours [PIECES, 3], some near the table's; a pair that is `alike` shares one."""
    offset = dice(15, 60)[:, None] * geometry.unit(dice(-1, 1, 3))
    paint = jnp.where(dice()[:, None] < 0.15, table + offset, dice(0, 255, 3))
    return jnp.where(alike[:, None], jnp.repeat(paint[::2], 2, axis=0), paint)
