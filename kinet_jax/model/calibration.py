"""The learned mapping between the picture and the frame of the actions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from kinet_jax.model import geometry


class Calibration(NamedTuple):
    """Lengths and places on "the table" are in the unit and frame of the actions."""

    to_image: jax.Array  # [3, 3]: the homography from the table to pixels.
    parallax: jax.Array  # [3]: a thing's top seems shifted by parallax[0] * place + parallax[1:].
    tool_radius: jax.Array  # []
    pixel: jax.Array  # []: the typical side of a pixel; the scale of perception's errors.

    @classmethod
    def identity(cls) -> "Calibration":
        """The calibration under which places are pixels."""
        return cls(jnp.eye(3), jnp.zeros(3), jnp.zeros(()), jnp.ones(()))

    def pixels(self, places: jax.Array) -> jax.Array:
        """Places on the table [..., 2] -> x and y in the working picture."""
        return geometry.project(self.to_image, places)

    def places(self, pixels: jax.Array) -> jax.Array:
        """The inverse of `pixels`."""
        first, second, third = self.to_image.T
        adjugate = [jnp.cross(second, third), jnp.cross(third, first), jnp.cross(first, second)]
        return geometry.project(jnp.stack(adjugate), pixels)

    def lean(self, places: jax.Array) -> jax.Array:
        """How far the top of a thing at places [..., 2] seems to lie from its base."""
        return self.parallax[0] * places + self.parallax[1:]
