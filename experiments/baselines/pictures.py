"""Reading pictures and feature maps at places on the table, through the true camera."""

import jax
import jax.numpy as jnp

from kinet_jax.model import detector, geometry
from kinet_jax.sim.camera import Camera
from kinet_jax.sim.geometry import OBJECT_HEIGHT

_MID_HEIGHT = OBJECT_HEIGHT / 2


def contrast(colours: jax.Array, image: jax.Array) -> jax.Array:
    """Colours [..., 3] of an image as [..., 4]: less the table's, and whether they stand out."""
    relative = detector.normalise(colours, detector.table_colour(image))
    return jnp.concatenate([relative, jnp.tanh(2 * geometry.length(relative))[..., None]], axis=-1)


def square(side: int, cell: float) -> jax.Array:
    """The centres [side, side, 2] of a grid about the origin."""
    return (geometry.pixel_grid(side, side) - (side - 1) / 2) * cell


def to_cells(camera: Camera, places: jax.Array, stride: int = 1) -> jax.Array:
    """Places [..., 2] -> x and y on a map whose cells are `stride` pixels wide."""
    return camera.project(places, _MID_HEIGHT) / stride - 0.5


def to_places(camera: Camera, cells: jax.Array, stride: int = 1) -> jax.Array:
    """The inverse of `to_cells`."""
    columns, rows = jnp.moveaxis((cells + 0.5) * stride, -1, 0)
    return jnp.stack(camera.unproject(columns, rows, _MID_HEIGHT), axis=-1)


def read(features: jax.Array, cells: jax.Array) -> jax.Array:
    """Bilinear values [..., C] of a map [H, W, C] at cells [..., 2]."""
    return jax.vmap(geometry.sample, (2, None), -1)(features.astype(float), cells)
