"""Draws objects on the table, in pure JAX."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.sim import raster
from kinet_jax.sim.camera import Camera
from kinet_jax.sim.geometry import OBJECT_HEIGHT

LIGHT = np.array([-0.3, -0.4, 1.0]) / np.linalg.norm([-0.3, -0.4, 1.0])
AMBIENT, DIFFUSE = 0.45, 0.55


def _project(camera, xy, z):
    m = camera.matrix
    p = xy[..., :1] * m[:, 0] + xy[..., 1:] * m[:, 1] + z * m[:, 2] + m[:, 3]
    return p[..., :2] / p[..., 2:]


def _cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _frame(camera, size, corners, colours):
    n = len(corners)
    outline = corners[:, [0, 0, 1, 1, 1, 1, 0, 0], [0, 1, 0, 1, 2, 3, 2, 3]]
    a, b = outline.reshape(-1, 2), jnp.roll(outline, -1, 1).reshape(-1, 2)
    p, q = a - camera.position[:2], b - camera.position[:2]
    facing = _cross(q, p) > 1e-7
    inside = lambda v: (_cross(v[None], p[:, None]) > 1e-7) & (_cross(q[:, None], v[None]) > 1e-7)
    beyond = lambda v: _cross((q - p)[:, None], v[None] - p[:, None]) > 0
    hides = jnp.zeros((8 * n, 8 * n), bool)
    for v in (p, q):
        hides |= (inside(v) & beyond(v)) | (inside(v) & ~beyond(v)).T
    hides &= facing[:, None] & facing & ~jnp.eye(8 * n, dtype=bool)
    layer = jnp.zeros(8 * n)
    for _ in range(n + 1):
        layer = jnp.where(hides, layer[:, None] + 1, 0).max(0)
    order = jnp.argsort(jnp.where(facing, layer, jnp.inf))[: 5 * n]
    a, b = a[order], b[order]
    h = OBJECT_HEIGHT
    sides = jnp.stack([_project(camera, *v) for v in ((a, 0), (b, 0), (b, h), (a, h))], 1)
    lit = _cross(LIGHT[:2], b - a) / (jnp.linalg.norm(b - a, axis=-1) + 1e-9)
    quads = jnp.concatenate([_project(camera, corners, h).reshape(-1, 4, 2), sides])
    quads = quads * jnp.concatenate([jnp.ones(2 * n), facing[order]])[:, None, None]
    up = AMBIENT + DIFFUSE * LIGHT[2]
    shades = jnp.concatenate(
        [
            jnp.repeat(colours, 2, 0) * up,
            colours[order // 8] * (AMBIENT + DIFFUSE * jnp.maximum(lit, 0))[:, None],
        ]
    )

    canvas = raster.paint(quads, shades, size, 16)
    image, free = canvas[1:], 1 - canvas[0]
    return jnp.round(255 * (image + free * up)).astype(jnp.uint8).transpose(1, 2, 0)


@functools.partial(jax.jit, static_argnames="size")
def render(camera: Camera, size: int, corners: jax.Array, colours: jax.Array) -> jax.Array:
    return jax.lax.map(lambda x: _frame(camera, size, *x), (corners, colours))
