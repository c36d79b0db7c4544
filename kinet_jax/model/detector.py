"""The keypoint detector: a small U-Net that finds movable things, and the seams between them."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from kinet_jax.model import pieces

Params = Any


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


def fold(logits: jax.Array) -> jax.Array:
    """[B, H, W, C] -> [B, H / 2, W / 2, 4C], with odd sides padded by zeros.

    This is the layout in which the detector computes, and a loss is several times faster in it.
    """
    count, height, width, channels = logits.shape
    padded = jnp.pad(logits, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)])
    blocks = padded.reshape(count, -(-height // 2), 2, -(-width // 2), 2 * channels)
    return jax.lax.collapse(blocks.swapaxes(2, 3), 3)


def dilate(image: jax.Array) -> jax.Array:
    """The largest value in each 3 x 3 window of non-negative images [..., H, W]."""
    padded = jnp.pad(image, [(0, 0)] * (image.ndim - 2) + [(1, 1), (1, 1)])
    rows = jnp.maximum(jnp.maximum(padded[..., :-2, :], padded[..., 1:-1, :]), padded[..., 2:, :])
    return jnp.maximum(jnp.maximum(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])


def _cues(image: jax.Array) -> jax.Array:
    """Adds three channels to an image [..., H, W, 3] that a small network is slow to learn."""
    channels = [image[..., channel] for channel in range(3)]
    contrast = jnp.sqrt(sum(channel**2 for channel in channels))

    def sides(field: jax.Array, axis: int) -> tuple[jax.Array, jax.Array]:
        margins = [(int(each == axis),) * 2 for each in range(-field.ndim, 0)]
        padded = jnp.pad(field, margins, mode="edge")
        return jax.lax.slice_in_dim(padded, 0, -2, 1, axis), jax.lax.slice_in_dim(
            padded, 2, None, 1, axis
        )

    # A rim that fades into the table keeps its hue; where two paints meet, the hue turns.
    step = turn = jnp.zeros_like(contrast)
    for axis in (-2, -1):
        pairs = [sides(channel, axis) for channel in channels]
        first, second = sides(contrast, axis)
        step += sum((one - other) ** 2 for one, other in pairs)
        turn += (first * second - sum(one * other for one, other in pairs)) / (first * second + 0.1)
    # On an even table this ratio is the coverage.
    relative = contrast / (dilate(contrast) + 0.03)
    cues = [2 * relative, jnp.sqrt(step), 2 * (turn / (turn + 0.05))]
    return jnp.stack(channels + cues, axis=-1)


class Detector(nn.Module):
    """Normalised images [..., H, W, 3] -> logits [..., H, W, 2] of coverage and of seam.

    Coverage is the share of a pixel that movable things fill; a seam is where two of them meet.
    """

    width: int = 24
    dtype: Any = jnp.float32  # Of the hidden layers' products; all else is float32.

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        *batch, height, width, _ = image.shape
        margins = [(0, 0)] * len(batch) + [(0, -height % 8), (0, -width % 8), (0, 0)]
        image = jnp.pad(image, margins, mode="edge")
        inputs = _cues(image)

        # A layer's own `dtype` would also sum its bias's gradient in bfloat16, and lose most of it.
        def rounded(product: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
            return lambda first, second, *more, **named: product(
                first.astype(self.dtype), second.astype(self.dtype), *more, **named
            ).astype(first.dtype)

        def conv(features: jax.Array, channels: int, size: int = 3, stride: int = 1) -> jax.Array:
            start, product = nn.initializers.he_normal(), rounded(jax.lax.conv_general_dilated)
            layer = nn.Conv(
                channels, (size, size), stride, kernel_init=start, conv_general_dilated=product
            )
            return nn.relu(layer(features))

        def dense(features: jax.Array, channels: int) -> jax.Array:
            return nn.Dense(channels, dot_general=rounded(jax.lax.dot_general))(features)

        half = conv(inputs, self.width * 4 // 3, 4, 2)
        half = conv(half, self.width)
        quarter = conv(conv(half, 2 * self.width, 2, 2), 2 * self.width)
        eighth = conv(conv(quarter, 2 * self.width, 2, 2), 2 * self.width)
        quarter = conv(quarter + _unfold(dense(eighth, 8 * self.width)), 2 * self.width)
        half = conv(half + _unfold(dense(quarter, 4 * self.width)), self.width * 4 // 3)
        half = nn.relu(dense(half, 2 * self.width) + conv(inputs, 2 * self.width, 2, 2))
        logits = _unfold(nn.Dense(8, kernel_init=nn.initializers.zeros)(half) - 2)
        return logits[..., :height, :width, :]


def detect(params: Params, image: jax.Array) -> jax.Array:
    """The logits [H, W, 2] of an image [H, W, 3] in 0..255."""
    return jnp.asarray(Detector().apply(params, normalise(image, table_colour(image))))


def find_pieces(params: Params, image: jax.Array, count: int) -> pieces.Pieces:
    """The pieces of up to `count` things in an image [H, W, 3] in 0..255."""
    return pieces.cut(detect(params, image), count, params["things"]["least_area"])
