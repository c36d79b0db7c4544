"""Cuts the detector's output into pieces, at every place where two things might meet."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

# Smaller specks are sensor noise, and too few pixels to give a shape.
_MIN_PIXELS = 4
# Pixels by which a piece grows from its core, to take in its soft rim and its side of a seam.
_RIM = 3
# A seam with one weak pixel would leak, so the cut is made at a low chance of a seam.
_CUT = 0.1
_SPARE_PIECES = 4
_LEAST_BORDER = 0.05
_CERTAIN = 40.0  # Log odds.


class Pieces(NamedTuple):
    maps: jax.Array  # [M, H, W]: each piece's share of each pixel; spare pieces are empty.
    touching: jax.Array  # bool [M, M]
    seam: jax.Array  # [M, M]: the log odds that two touching pieces are different things.


def cut(logits: jax.Array, count: int, least_area: jax.Array | float) -> Pieces:
    """Cuts logits [H, W, 2] into pieces of up to `count` things.

    A piece of under `least_area` pixels belongs to its neighbour. No weight depends on `count`,
    so it can be raised after training.
    """
    coverage = jnp.clip(1.04 * jax.nn.sigmoid(logits[..., 0]) - 0.02, 0, 1)
    chance = jax.nn.sigmoid(logits[..., 1])
    labels = _label_regions((coverage > 0.5) & (chance < _CUT))
    areas = jnp.bincount(labels.ravel(), length=labels.size + 1).at[0].set(0)
    sizes, chosen = jax.lax.top_k(areas.astype(jnp.float32), count + _SPARE_PIECES)
    maps = _grow(labels, jnp.where(sizes >= _MIN_PIXELS, chosen, -1), coverage)

    flat, others = maps.reshape(len(maps), -1), 1 - jnp.eye(len(maps))
    border, closed = others * jnp.einsum(
        "smp,np->smn", jnp.stack([flat, flat * chance.ravel()]), flat
    )
    touching, gaps = border > _LEAST_BORDER, border - closed
    areas = flat.sum(axis=1)
    absorbed = (areas < least_area)[:, None] & (gaps == gaps.max(axis=1, keepdims=True))
    seam = jnp.log((closed + 1e-4) / (gaps + 1e-4))
    speck = (areas < least_area / 2) & ~touching.any(axis=1)
    return Pieces(
        maps * ~speck[:, None, None], touching, jnp.where(absorbed | absorbed.T, -_CERTAIN, seam)
    )


def _label_regions(core: jax.Array) -> jax.Array:
    """Gives each 4-connected region of a mask [H, W] one positive label, and 0 to the rest."""

    def spread(labels: jax.Array) -> jax.Array:
        padded = jnp.pad(labels, 1)
        rows = jnp.maximum(padded[:-2, 1:-1], padded[2:, 1:-1])
        columns = jnp.maximum(padded[1:-1, :-2], padded[1:-1, 2:])
        return jnp.where(core, jnp.maximum(labels, jnp.maximum(rows, columns)), 0)

    start = jnp.where(core, jnp.arange(1, core.size + 1).reshape(core.shape), 0)
    labels, _ = jax.lax.while_loop(
        lambda pair: jnp.any(pair[0] != pair[1]),
        lambda pair: (spread(pair[0]), pair[0]),
        (spread(start), start),
    )
    return labels


def _grow(labels: jax.Array, chosen: jax.Array, coverage: jax.Array) -> jax.Array:
    """Shares out coverage [H, W] among the chosen labels [M], by which reaches it through the most.

    Most of the M are spare, marked -1, and cost nothing.
    """

    def claim(label: jax.Array) -> jax.Array:
        reach = core = (labels == label).astype(jnp.float32)
        for _ in range(_RIM):
            padded = jnp.pad(reach * (coverage + 0.01), 1)
            rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
            reach = jnp.maximum(core, (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16)
        return reach**2

    def add(total: jax.Array, label: jax.Array) -> tuple[jax.Array, jax.Array]:
        claims = jax.lax.cond(label < 0, lambda _: jnp.zeros_like(total), claim, label)
        return total + claims, claims

    total, claims = jax.lax.scan(add, jnp.zeros_like(coverage), chosen)
    return claims * (coverage / (total + 1e-9))
