"""Decides which pieces make up one thing.

One picture cannot always tell a thing of two colours from two things that touch. Other pictures
of the same things can: whatever has stood alone is a whole. A gallery remembers those.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.model import geometry
from kinet_jax.model.pieces import Pieces

_GALLERY_SIZE = 32
_DOUBTFUL_SEAMS = 6  # Every way of closing this many is tried.
# How far two views of one thing differ: in log area, and in each channel of relative colour.
_LOOK_NOISE = np.array([0.17, 0.2, 0.2, 0.2], np.float32)
# Log odds for a group that is like nothing in the gallery, and what is added for a likeness: more
# if that region has moved as one, as two things that merely touch seldom do.
_UNKNOWN, _KNOWN, _TRAVELLED = -0.7, 2.5, 4.0
_EXTRA = -2.5  # For each thing beyond the most that have been seen apart.
_SURE, _SURER = 1.0, 8.0  # The most log odds of a seam, and more for each unit of colour across it.
# Where things have one hue each, a change of hue is a seam: log odds for each unit of it.
_HUE_ODDS, _HUE_NOISE, _MANY_PATCHY = 30.0, 0.08, 0.1
_SAME = 0.8  # The likeness above which a region is one that the gallery has.
_TAIL = 4.0  # The squared distance, in those noises, at which likeness is a half.


class Region(NamedTuple):
    looks: jax.Array  # [..., 4]: log area and colour.
    place: jax.Array  # [..., 2]: in pixels.


class Gallery(NamedTuple):
    regions: Region  # [G]: those that have stood alone, where they first did.
    travelled: jax.Array  # bool [G]: seen again, far from there.
    added: jax.Array  # []: how many were ever added; the oldest give way.
    most: jax.Array  # []: the most regions in one picture; there are at least so many things.

    @classmethod
    def empty(cls) -> "Gallery":
        regions = Region(jnp.zeros((_GALLERY_SIZE, 4)), jnp.zeros((_GALLERY_SIZE, 2)))
        return cls(regions, jnp.zeros(_GALLERY_SIZE, bool), jnp.zeros((), int), jnp.zeros((), int))

    def compare(self, regions: Region) -> tuple[jax.Array, jax.Array]:
        """How like [..., G] each entry each region is, from 0 to 1, and whether far from it."""
        squared = sum(
            ((regions.looks[..., index, None] - self.regions.looks[:, index]) / noise) ** 2
            for index, noise in enumerate(_LOOK_NOISE)
        )
        x, y = (regions.place[..., axis, None] - self.regions.place[:, axis] for axis in (0, 1))
        filled = jnp.arange(_GALLERY_SIZE) < self.added
        far = x**2 + y**2 > 4 * jnp.exp(self.regions.looks[:, 0])
        return filled / (1 + (squared / _TAIL) ** 2), far


def _connect(links: jax.Array) -> jax.Array:
    """Links [..., M, M] -> 1 where two pieces are joined by any chain of them."""
    joined = jnp.maximum(links, jnp.eye(links.shape[-1]))
    for _ in range(3):
        joined = jnp.minimum(joined @ joined, 1)
    return joined


def _groups(joined: jax.Array, totals: jax.Array) -> tuple[Region, jax.Array]:
    """The region [..., M] of each piece's group, and whether the piece is the first of it."""
    area, colour, place = jnp.split(geometry.product(joined, totals), [1, 4], axis=-1)
    first = ~jnp.any(jnp.tril(joined, -1) > 0, axis=-1) & (area[..., 0] > 0)
    area += 1e-6
    return Region(jnp.concatenate([jnp.log(area), colour / area], axis=-1), place / area), first


def weigh_seams(
    pieces: Pieces, totals: jax.Array, black: jax.Array, patchy_share: jax.Array
) -> Pieces:
    """Corrects each seam's odds by the colours on its two sides.

    `black` [3] is black as a relative colour, and `patchy_share` is the share of the training
    things that had more than one hue.
    """
    colours = totals[:, 1:4] / (totals[:, :1] + 1e-6) - black
    step, mean = colours[:, None] - colours, geometry.unit(colours[:, None] + colours)
    # A branch of one thing often passes for a seam; a change of colour seldom does.
    seam = jnp.minimum(pieces.seam, _SURE + _SURER * geometry.length(step))
    hue = geometry.length(step - mean * jnp.sum(step * mean, axis=-1, keepdims=True))
    trust = _HUE_ODDS * jnp.maximum(1 - patchy_share / _MANY_PATCHY, 0)
    return pieces._replace(seam=seam + trust * jnp.clip(hue - _HUE_NOISE, 0, 0.5))


def note(gallery: Gallery, pieces: Pieces, totals: jax.Array) -> Gallery:
    """Adds the regions of a picture that are new to the gallery; `totals` are as in `group`."""
    regions, first = _groups(_connect(pieces.touching), totals)
    likeness, far = gallery.compare(regions)
    same = first[:, None] & (likeness > _SAME)
    new = first & ~same.any(axis=1)
    slots = jnp.where(new, (gallery.added + jnp.cumsum(new) - 1) % _GALLERY_SIZE, _GALLERY_SIZE)
    return Gallery(
        jax.tree.map(
            lambda old, add: old.at[slots].set(add, mode="drop"), gallery.regions, regions
        ),
        (gallery.travelled | (same & far).any(axis=0)).at[slots].set(False, mode="drop"),
        gallery.added + new.sum(),
        jnp.maximum(gallery.most, first.sum()),
    )


def group(
    pieces: Pieces, totals: jax.Array, gallery: Gallery, count: int
) -> tuple[jax.Array, jax.Array]:
    """The likeliest keypoint maps [count, H, W], largest first, and which have moved as one.

    Spare maps are empty.
    `totals` [M, 6] hold each piece's area, and its colour and place times its area.
    """
    size = len(totals)
    borders = jnp.triu(pieces.touching)
    doubt = jnp.where(borders, -jnp.abs(pieces.seam), -jnp.inf).ravel()
    doubtful = jax.nn.one_hot(jax.lax.top_k(doubt, _DOUBTFUL_SEAMS)[1], size * size)
    choices = np.array(list(itertools.product([0, 1], repeat=_DOUBTFUL_SEAMS)), np.float32)
    flipped = (choices @ doubtful).reshape(-1, size, size) > 0
    links = borders & (flipped ^ (pieces.seam < 0))
    joined = _connect(links | links.mT)

    regions, first = _groups(joined, totals)
    likeness, far = gallery.compare(regions)
    familiarity = _UNKNOWN + (likeness * (_KNOWN + _TRAVELLED * (gallery.travelled | far))).max(-1)
    scores = jnp.sum(first * familiarity, axis=1) * (gallery.added > 0)
    scores += _EXTRA * jnp.maximum(first.sum(axis=1) - gallery.most, 0) * (gallery.added > 0)
    best = jnp.argmax(scores - jnp.sum(joined * borders * pieces.seam, axis=(1, 2)))
    _, chosen = jax.lax.top_k(jnp.where(first[best], regions.looks[best, :, 0], -jnp.inf), count)
    members = (joined[best] * first[best][:, None])[chosen]
    whole = jnp.any((likeness[best] > _SAME) & gallery.travelled, axis=-1)[chosen]
    return jnp.einsum("km,mhw->khw", members, pieces.maps, precision="highest"), whole
