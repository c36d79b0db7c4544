"""The image decoder: a picture rebuilt from a reference picture and moved keypoints."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from kinet_jax.model import detector, geometry, world
from kinet_jax.model.keypoints import Keypoints
from kinet_jax.model.world import Model


class Decoder(nn.Module):
    """Retouches drafts [..., H, W, 5] from `draft` into pictures [..., H, W, 3] in 0..1."""

    @nn.compact
    def __call__(self, draft: jax.Array) -> jax.Array:
        hidden = nn.relu(nn.Conv(16, (3, 3))(draft - 0.5))
        hidden = nn.relu(nn.Conv(16, (3, 3))(hidden))
        touched = jnp.clip(4 * detector.dilate(draft[..., 3] + draft[..., 4]), 0, 1)
        retouch = nn.Dense(3, kernel_init=nn.initializers.zeros)(hidden)
        return draft[..., :3] + touched[..., None] * retouch


def _inpaint(image: jax.Array, known: jax.Array) -> jax.Array:
    """Fills an image [H, W, 3] from its surroundings, where `known` [H, W] is 0."""
    weighted = jnp.dstack([image * known[..., None], known])
    filled = weighted
    for shrink in (4, 16):
        small = (*(max(1, side // shrink) for side in known.shape), 4)
        coarse = jax.image.resize(
            jax.image.resize(weighted, small, "linear"), weighted.shape, "linear"
        )
        filled += coarse / shrink**4
    return filled[..., :3] / (filled[..., 3:] + 1e-12)


def draft(model: Model, image: jax.Array, keypoints: Keypoints) -> jax.Array:
    """Moves each map's content to its keypoint: colour, coverage after and before, [H, W, 5]."""
    maps, before = world.encode_maps(model, image), world.encode(model, image)
    colours = image / 255
    places = model.calibration.places(geometry.pixel_grid(*image.shape[:2]))

    def carry(one: jax.Array, start: jax.Array, end: jax.Array, angle: jax.Array) -> jax.Array:
        source = model.calibration.pixels(start + geometry.rotate(places - end, -angle))
        layers = jnp.dstack([colours * one[..., None], one])
        return jax.vmap(geometry.sample, (2, None), 2)(
            jnp.pad(layers, ((1, 1), (1, 1), (0, 0))), source + 1
        )

    moved = jax.vmap(carry)(maps, before.position, keypoints.position, keypoints.angle).sum(axis=0)
    moved /= jnp.maximum(moved[..., 3:], 1)
    vacated = maps.sum(axis=0)
    table = _inpaint(colours, (detector.dilate(vacated) < 0.1).astype(float))
    return jnp.dstack([moved[..., :3] + (1 - moved[..., 3:]) * table, moved[..., 3], vacated])


def reconstruct(model: Model, image: jax.Array, keypoints: Keypoints) -> jax.Array:
    """The picture [H, W, 3] in 0..255 with the things of `image` at the poses of `keypoints`.

    `keypoints` are those of `encode(model, image)`, moved: by `predict`, this gives the
    predicted next picture.
    """
    picture = Decoder().apply(model.params["decoder"], draft(model, image, keypoints))
    return 255 * jnp.clip(jnp.asarray(picture), 0, 1)
