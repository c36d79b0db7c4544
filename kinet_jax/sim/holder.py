"""Draws the round holder of a rod that stays in view."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.sim.camera import place_camera
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.geometry import OBJECT_HEIGHT
from kinet_jax.sim.look import Look

RADIUS = 0.016
HEIGHT = OBJECT_HEIGHT + 0.002  # Above every object, so nothing hides it.
COLOUR = np.array([0.12, 0.12, 0.14])


@functools.partial(jax.jit, static_argnames="config")
def draw(config: SceneConfig, looks: Look, frames: jax.Array, rods: jax.Array) -> jax.Array:
    """Frames, uint8 [B, H, W, 3], with a holder over each of rods [B, 2], in metres."""
    centres = np.arange(config.image_size) + 0.5
    places = np.stack(place_camera(config).unproject(centres, centres[:, None], HEIGHT))
    x, y = places[:, None] - rods.T[..., None, None]
    distance = jnp.hypot(x, y) + 1e-9
    # Seen at an angle, a pixel spans more of the rim in one direction than in another.
    down, across = (x * dx + y * dy for dx, dy in np.gradient(places, axis=(1, 2)))
    pixel = jnp.hypot(down, across) / distance + 1e-9
    share = jnp.clip((RADIUS - distance) / pixel + 0.5, 0, 1)[..., None]
    colours = 255 * COLOUR * (looks.ambient + looks.diffuse * looks.light[:, 2:])
    return jnp.round(frames + share * (colours[:, None, None] - frames)).astype(jnp.uint8)
