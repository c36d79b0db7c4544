"""Keeps two things apart when they touch and no seam shows, by where they were expected."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import geometry
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.grouping import Gallery
from kinet_jax.model.keypoints import Keypoints

_PROBES = 16
_LEAST_SHARE = 0.4  # Of a keypoint's probes, for it to lie in a map.


class Past(NamedTuple):
    """What other pictures of an episode say about its things."""

    gallery: Gallery
    expected: Keypoints | None = None  # As predicted for the picture in hand.

    @classmethod
    def empty(cls, num_keypoints: int) -> "Past":
        return cls(Gallery.empty(), Keypoints.absent(num_keypoints))


def separate(
    maps: jax.Array, expected: Keypoints, things: jax.Array, calibration: Calibration
) -> jax.Array:
    """Splits the one of maps [K, H, W] that holds two expected keypoints, if a thing is missing.

    `things` is the least number that the scene is known to have.
    """
    outlines = expected.outline_places()
    inwards = -calibration.pixel * geometry.rotate(expected.normals, expected.angle[:, None])
    probes = calibration.pixels((outlines + inwards)[:, :_PROBES])
    shares = jax.vmap(geometry.sample, (0, None))(maps, probes).mean(axis=2) * expected.present
    inside, residents = jax.lax.top_k(shares, 2)
    crowded = jnp.argmax(inside[:, 1])
    found = jnp.sum(maps.max(axis=(1, 2)) > 0)

    def split(maps: jax.Array) -> jax.Array:
        x, y = jnp.moveaxis(calibration.places(geometry.pixel_grid(*maps.shape[1:])), -1, 0)
        rims = outlines[residents[crowded], :, None, None]
        first, second = jnp.sqrt(((x - rims[..., 0]) ** 2 + (y - rims[..., 1]) ** 2).min(axis=1))
        part = maps[crowded] * jnp.clip(0.5 + (first - second) / calibration.pixel, 0, 1)
        return maps.at[crowded].add(-part).at[-1].set(part)

    needed = (found < jnp.minimum(things, len(maps))) & (inside[crowded, 1] > _LEAST_SHARE)
    return jax.lax.cond(needed, split, lambda maps: maps, maps)
