"""Decides which pieces make up one thing.

One picture cannot always tell a thing of two colours from two things that touch. Other pictures
of the same things can: whatever has stood alone is a whole. A gallery remembers those.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.model.pieces import Pieces

_GALLERY_SIZE = 32
_DOUBTFUL_SEAMS = 6  # Every way of closing this many is tried.
# How far two views of one thing differ: in log area, and in each channel of relative colour.
_LOOK_NOISE = np.array([0.17, 0.2, 0.2, 0.2], np.float32)
# Log odds for a group that looks like a thing in the gallery, and for one that does not.
_KNOWN, _UNKNOWN = 2.5, -0.7


class Gallery(NamedTuple):
    looks: jax.Array  # [G, 4]: the log area and the colour of regions that have stood alone.
    count: jax.Array  # []: how many were ever added; the oldest give way.

    @classmethod
    def empty(cls) -> "Gallery":
        return cls(*jax.device_put((np.zeros((_GALLERY_SIZE, 4), np.float32), np.int32(0))))

    def likeness(self, looks: jax.Array) -> jax.Array:
        """From 0 to 1 [...]: how well the nearest entry matches looks [..., 4]."""
        squared = sum(
            ((looks[..., index, None] - self.looks[:, index]) / noise) ** 2
            for index, noise in enumerate(_LOOK_NOISE)
        )
        filled = jnp.arange(_GALLERY_SIZE) < self.count
        return jnp.exp(-jnp.where(filled, squared, jnp.inf).min(axis=-1) / 2)


def _connect(links: jax.Array) -> jax.Array:
    """Links [..., M, M] -> 1 where two pieces are joined by any chain of them."""
    joined = jnp.maximum(links, jnp.eye(links.shape[-1]))
    for _ in range(3):
        joined = jnp.minimum(joined @ joined, 1)
    return joined


def _groups(joined: jax.Array, totals: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The looks [..., M, 4] of each piece's group, and whether it is the first piece of one."""
    area, colour = jnp.split(joined @ totals, [1], axis=-1)
    first = ~jnp.any(jnp.tril(joined, -1) > 0, axis=-1) & (area[..., 0] > 0)
    return jnp.concatenate([jnp.log(area + 1e-6), colour / (area + 1e-6)], axis=-1), first


def note(gallery: Gallery, pieces: Pieces, totals: jax.Array) -> Gallery:
    """Adds the regions of a picture that are new to the gallery; `totals` are as in `group`."""
    looks, first = _groups(_connect(pieces.touching), totals)
    new = first & (gallery.likeness(looks) < 0.7)
    slots = jnp.where(new, (gallery.count + jnp.cumsum(new) - 1) % _GALLERY_SIZE, _GALLERY_SIZE)
    return Gallery(gallery.looks.at[slots].set(looks, mode="drop"), gallery.count + new.sum())


def group(pieces: Pieces, totals: jax.Array, gallery: Gallery, count: int) -> jax.Array:
    """The likeliest `count` keypoint maps [count, H, W], largest first; spare ones are empty.

    `totals` [M, 4] hold each piece's area, and its colour times its area.
    """
    size = len(totals)
    borders = jnp.triu(pieces.touching)
    doubt = jnp.where(borders, -jnp.abs(pieces.seam), -jnp.inf).ravel()
    doubtful = jax.nn.one_hot(jax.lax.top_k(doubt, _DOUBTFUL_SEAMS)[1], size * size)
    choices = np.array(list(itertools.product([0, 1], repeat=_DOUBTFUL_SEAMS)), np.float32)
    flipped = (choices @ doubtful).reshape(-1, size, size) > 0
    links = borders & (flipped ^ (pieces.seam < 0))
    joined = _connect(links | links.mT)

    looks, first = _groups(joined, totals)
    familiarity = _UNKNOWN + (_KNOWN - _UNKNOWN) * gallery.likeness(looks)
    scores = jnp.sum(first * familiarity, axis=1) * (gallery.count > 0)
    best = jnp.argmax(scores - jnp.sum(joined * borders * pieces.seam, axis=(1, 2)))
    _, chosen = jax.lax.top_k(jnp.where(first[best], looks[best, :, 0], -jnp.inf), count)
    members = (joined[best] * first[best][:, None])[chosen]
    return jnp.einsum("km,mhw->khw", members, pieces.maps, precision="highest")
