"""Keeps two things apart when they touch and no seam shows, by where they were expected."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import contacts, geometry, occlusion
from kinet_jax.model.calibration import Calibration
from kinet_jax.model.grouping import Gallery
from kinet_jax.model.keypoints import Keypoints

_PROBES = 16
_ONE_COLOUR = 0.25  # In relative colour.
_SEAM = 1.5  # Pixels.
_LEAST_SHARE = 0.4  # Of a keypoint's probes, for it to lie in a map.


class Past(NamedTuple):
    """What other pictures of an episode say about its things."""

    gallery: Gallery
    expected: Keypoints | None = None  # As predicted for the picture in hand.

    @classmethod
    def empty(cls, num_keypoints: int) -> "Past":
        return cls(Gallery.empty(), Keypoints.absent(num_keypoints))


def separate(
    maps: jax.Array,
    whole: jax.Array,
    expected: Keypoints,
    things: jax.Array,
    calibration: Calibration,
) -> jax.Array:
    """Splits the one of maps [K, H, W] that holds two expected keypoints.

    It does so if the scene is known to have more `things`, or if the two are of one colour, so
    that no seam would show, and the map is not one [K] that has moved as a `whole`.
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

    seamless = _alike(expected)[*residents[crowded]] & ~whole[crowded]
    needed = ((found < things) | seamless) & (inside[crowded, 1] > _LEAST_SHARE)
    return jax.lax.cond(needed & (found < len(maps)), split, lambda maps: maps, maps)


def rejoin(
    maps: jax.Array, image: jax.Array, expected: Keypoints, calibration: Calibration
) -> jax.Array:
    """Joins those of maps [K, H, W] that lie in one expected keypoint and have its colour.

    A tool over a narrow thing cuts it in two. `image` [H, W, 3] is normalised.
    """
    fields = jnp.dstack([geometry.pixel_grid(*image.shape[:2]), image])
    areas = maps.sum(axis=(1, 2))
    means = jnp.einsum("khw,hwc->kc", maps, fields, precision="highest") / (areas[:, None] + 1e-9)
    singly = jax.tree.map(lambda field: field[:, None], expected)
    clearance = jax.vmap(jax.vmap(contacts.clearance, (0, None)), (None, 0))
    within = clearance(singly, calibration.places(means[:, :2])) < 0.5 * calibration.pixel
    # A map's mean colour takes in its soft rim, so it is paler than its keypoint's.
    hues = geometry.unit(means[:, None, 2:]) - geometry.unit(expected.colour)
    owned = within & (geometry.length(hues) < _ONE_COLOUR) & (areas > 0)[:, None]
    owned &= owned.sum(axis=1, keepdims=True) == 1
    together = jnp.any(owned[:, None] & owned, axis=-1) | jnp.eye(len(maps), dtype=bool)
    members = jax.nn.one_hot(jnp.argmax(together, axis=1), len(maps), axis=0)
    return jnp.einsum("jk,khw->jhw", members, maps, precision="highest")


def _alike(keypoints: Keypoints) -> jax.Array:
    """Which pairs [K, K] of different keypoints have one colour."""
    close = geometry.length(keypoints.colour[:, None] - keypoints.colour) < _ONE_COLOUR
    pairs = keypoints.present[:, None] & keypoints.present & ~jnp.eye(len(close), dtype=bool)
    return close & pairs


def at_seams(keypoints: Keypoints, calibration: Calibration) -> jax.Array:
    """The points [K, P] of outlines that lie against another thing of the same colour."""
    reach = _SEAM * calibration.pixel + geometry.length(calibration.lean(keypoints.position))
    x, y = contacts.outline_coordinates(keypoints)
    others = (slice(None), slice(_PROBES), None, None)
    squared = ((x - x[others]) ** 2 + (y - y[others]) ** 2).min(axis=1)
    return jnp.any(_alike(keypoints)[..., None] & (squared < reach[:, None] ** 2), axis=0)


def keep_shapes(expected: Keypoints, seen: Keypoints, calibration: Calibration) -> Keypoints:
    """Things of one colour that touch keep their expected shapes; a guessed seam would drift."""
    hidden = at_seams(seen, calibration)

    def keep() -> Keypoints:
        kept, _ = occlusion.carry_over(expected, seen, hidden, calibration.pixel, nearby=True)
        return kept.at_angle(seen.angle)

    return jax.lax.cond(hidden.any(), keep, lambda: seen)
