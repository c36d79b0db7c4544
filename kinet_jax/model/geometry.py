"""Plane geometry and image sampling. Points are [..., 2], x first; pixel centres are integers."""

import jax
import jax.numpy as jnp


def product(first: jax.Array, second: jax.Array) -> jax.Array:
    """The matrix product in full float32; a GPU's default is too coarse for coordinates."""
    return jnp.matmul(first, second, precision="highest")


def least(values: jax.Array, axis: int = -1) -> jax.Array:
    """The minimum along an axis. On a CPU, halving is several times faster than `min`.

    Never test it for equality with the values: XLA may work them out twice, and round differently.
    """
    while (size := values.shape[axis]) > 1:
        spans = (0, (size + 1) // 2), (size // 2, size)
        values = jnp.minimum(*(jax.lax.slice_in_dim(values, *span, axis=axis) for span in spans))
    return values.squeeze(axis)


def direction(angle: jax.Array) -> jax.Array:
    return jnp.stack([jnp.cos(angle), jnp.sin(angle)], axis=-1)


def length(vectors: jax.Array) -> jax.Array:
    """The Euclidean norm of the last axis, with a finite gradient at zero."""
    return jnp.sqrt(jnp.sum(vectors**2, axis=-1) + 1e-12)


def unit(vectors: jax.Array) -> jax.Array:
    return vectors / length(vectors)[..., None]


def turn(points: jax.Array, heading: jax.Array) -> jax.Array:
    """Turns points by the angle of the unit vector `heading`."""
    x, y, cos, sin = points[..., 0], points[..., 1], heading[..., 0], heading[..., 1]
    return jnp.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


def seen_along(points: jax.Array, heading: jax.Array) -> jax.Array:
    """The coordinates of points in the frame whose x axis is the unit vector `heading`."""
    return turn(points, heading * jnp.array([1.0, -1.0]))


def rotate(points: jax.Array, angle: jax.Array) -> jax.Array:
    return turn(points, direction(angle))


def rotation(angle: jax.Array) -> jax.Array:
    """Rotation matrices [..., 2, 2]."""
    return jnp.stack([direction(angle), direction(angle + jnp.pi / 2)], axis=-1)


def wrap(angle: jax.Array) -> jax.Array:
    """The same angle, between -pi and pi."""
    return (angle + jnp.pi) % (2 * jnp.pi) - jnp.pi


def project(homography: jax.Array, points: jax.Array) -> jax.Array:
    """Applies a homography [3, 3]."""
    x, y, w = (row[0] * points[..., 0] + row[1] * points[..., 1] + row[2] for row in homography)
    return jnp.stack([x / w, y / w], axis=-1)


def pixel_grid(height: int, width: int) -> jax.Array:
    """The centre of each pixel, [H, W, 2]."""
    return jnp.stack(jnp.meshgrid(jnp.arange(width), jnp.arange(height)), axis=-1).astype(float)


def sample(image: jax.Array, points: jax.Array) -> jax.Array:
    """Bilinear values of an image [H, W] at points, with its border continued outwards."""
    coordinates = [points[..., 1], points[..., 0]]
    return jax.scipy.ndimage.map_coordinates(image, coordinates, order=1, mode="nearest")


def blur(image: jax.Array) -> jax.Array:
    """A 3 x 3 binomial blur over the first two axes."""
    padded = jnp.pad(image, [(1, 1), (1, 1)] + [(0, 0)] * (image.ndim - 2), mode="edge")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16
