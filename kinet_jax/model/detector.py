"""The keypoint detector: a small U-Net whose output is cut into one map for each keypoint."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

Params = Any

# Smaller specks are sensor noise, and too few pixels to give a shape.
_MIN_PIXELS = 4
# Pixels by which a map grows from its core, to take in its soft rim and its side of a seam.
_RIM = 3


def table_colour(image: jax.Array) -> jax.Array:
    """The median colour [3] of an image [H, W, 3]."""
    height, width, _ = image.shape
    samples = image[:: max(1, height // 12), :: max(1, width // 12)].reshape(-1, 3)
    return jnp.median(samples.astype(jnp.float32), axis=0)


def normalise(image: jax.Array, table: jax.Array) -> jax.Array:
    """Maps an image [H, W, 3] in 0..255 to its difference from the table, free of exposure."""
    return 2 * (image - table) / (table.mean() + 40)


def _unfold(features: jax.Array) -> jax.Array:
    """[..., H, W, 4C] -> [..., 2H, 2W, C]."""
    *batch, height, width, _ = features.shape
    blocks = features.reshape(*batch, height, width, 2, 2, -1).swapaxes(-4, -3)
    return blocks.reshape(*batch, 2 * height, 2 * width, -1)


def dilate(image: jax.Array) -> jax.Array:
    """The largest value in each 3 x 3 window of non-negative images [..., H, W]."""
    padded = jnp.pad(image, [(0, 0)] * (image.ndim - 2) + [(1, 1), (1, 1)])
    rows = jnp.maximum(jnp.maximum(padded[..., :-2, :], padded[..., 1:-1, :]), padded[..., 2:, :])
    return jnp.maximum(jnp.maximum(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])


class Detector(nn.Module):
    """Normalised images [..., H, W, 3] -> logits [..., H, W, 2] of coverage and of seam.

    Coverage is the share of a pixel that movable things fill; a seam is where two of them meet.
    """

    width: int = 24

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        *batch, height, width, _ = image.shape
        margins = [(0, 0)] * len(batch) + [(0, -height % 8), (0, -width % 8), (0, 0)]
        image = jnp.pad(image, margins, mode="edge")
        # On an even table this ratio is the coverage; a small network is poor at dividing.
        contrast = jnp.sqrt(jnp.sum(image**2, axis=-1))
        relative = contrast / (dilate(contrast) + 0.03)
        inputs = jnp.concatenate([image, 2 * relative[..., None]], axis=-1)

        def conv(features: jax.Array, channels: int, size: int = 3, stride: int = 1) -> jax.Array:
            start = nn.initializers.he_normal()
            return nn.relu(nn.Conv(channels, (size, size), stride, kernel_init=start)(features))

        half = conv(inputs, self.width * 4 // 3, 4, 2)
        half = conv(half, self.width)
        quarter = conv(conv(half, 2 * self.width, 2, 2), 2 * self.width)
        eighth = conv(conv(quarter, 2 * self.width, 2, 2), 2 * self.width)
        quarter = conv(quarter + _unfold(nn.Dense(8 * self.width)(eighth)), 2 * self.width)
        half = conv(half + _unfold(nn.Dense(4 * self.width)(quarter)), self.width * 4 // 3)
        half = nn.relu(nn.Dense(2 * self.width)(half) + conv(inputs, 2 * self.width, 2, 2))
        logits = _unfold(nn.Dense(8, kernel_init=nn.initializers.zeros)(half)) - 2
        return logits[..., :height, :width, :]


def detect(params: Params, image: jax.Array) -> jax.Array:
    """The logits [H, W, 2] of an image [H, W, 3] in 0..255."""
    return jnp.asarray(Detector().apply(params, normalise(image, table_colour(image))))


def _label_regions(core: jax.Array) -> jax.Array:
    """Gives each 4-connected region of a mask [H, W] one positive label, and 0 to the rest."""

    def spread(labels: jax.Array) -> jax.Array:
        padded = jnp.pad(labels, 1)
        rows = jnp.maximum(padded[:-2, 1:-1], padded[2:, 1:-1])
        columns = jnp.maximum(padded[1:-1, :-2], padded[1:-1, 2:])
        return jnp.where(core, jnp.maximum(labels, jnp.maximum(rows, columns)), 0)

    start = jnp.where(core, jnp.arange(1, core.size + 1).reshape(core.shape), 0)
    labels, _ = jax.lax.while_loop(
        lambda pair: jnp.any(pair[0] != pair[1]),
        lambda pair: (spread(pair[0]), pair[0]),
        (spread(start), start),
    )
    return labels


def keypoint_maps(logits: jax.Array, count: int) -> jax.Array:
    """Cuts the detector's logits [H, W, 2] into `count` maps [count, H, W], largest first.

    A map is one connected region of coverage that no seam crosses; spare maps are empty. No
    weight depends on `count`, so it can be raised after training.
    """
    coverage = jnp.clip(1.04 * nn.sigmoid(logits[..., 0]) - 0.02, 0, 1)
    labels = _label_regions((logits[..., 0] > 0) & (logits[..., 1] < 0))
    areas = jnp.bincount(labels.ravel(), length=labels.size + 1).at[0].set(0)
    sizes, chosen = jax.lax.top_k(areas.astype(jnp.float32), count)
    chosen = jnp.where(sizes >= _MIN_PIXELS, chosen, -1)
    cores = (labels == chosen[:, None, None]).astype(jnp.float32)

    # Each rim pixel goes to the core that reaches it through the most coverage.
    reach = cores
    for _ in range(_RIM):
        padded = jnp.pad(reach * (coverage + 0.01), ((0, 0), (1, 1), (1, 1)))
        rows = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
        reach = jnp.maximum(cores, (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16)
    claims = reach**2
    return coverage * claims / (claims.sum(axis=0) + 1e-9)
