"""Collages: pieces laid on real frames, whose coverage and seams are known exactly.

Real frames say which things move, but not where an outline runs inside a pixel or where two
things meet. A collage has both by construction, and needs no labels.
"""

import functools
import io
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image
from tqdm import tqdm

from kinet_jax import threads
from kinet_jax.model import detector
from kinet_jax.model.detector import dilate
from kinet_jax.training import blocks, crops, pasting
from kinet_jax.training.cutouts import Cutouts, Material, Style
from kinet_jax.training.staging import PIECES, Dice

_BATCH = 32


class Collage(NamedTuple):
    image: jax.Array  # uint8 [S, S, 3]
    targets: jax.Array  # uint8 [S, S, 2]: coverage and seam, in 0..255.
    known: jax.Array  # bool [S, S]: where the targets hold.
    table: jax.Array  # [3]: the median colour of the whole frame.


def compose(
    style: Style,
    backdrop: tuple[jax.Array, jax.Array, jax.Array],
    pieces: Cutouts | None,
    key: jax.Array,
) -> Collage:
    """Lays cut-outs, or else drawn blocks, on a crop of a frame, its coverage and its table."""
    frame, coverage, table = backdrop
    dice = Dice(key)
    if pieces is None:
        layer = blocks.draw(len(frame), table, style, dice)
    else:
        layer = pasting.paste(len(frame), table, style, dice, pieces)
    total = sum(layer.shares, jnp.zeros(()))
    image = layer.colour + frame * (1 - total - dice(0.15, 0.65)[0] * layer.shadow)[..., None]
    owner = jnp.where(total > 0.15, layer.shares.argmax(axis=0) + 1, 0)
    # A seam pixel has two owners within its reach.
    seam = dilate(owner) + dilate(jnp.where(owner > 0, PIECES + 1 - owner, 0)) > PIECES + 1
    known = (coverage == 0) | ((coverage == 1) & (dilate(dilate(total)) < 0.1))
    targets = jnp.stack([jnp.maximum(total, coverage == 1), seam], axis=-1)
    image, targets = (jnp.clip(x + 0.5, 0, 255).astype(jnp.uint8) for x in (image, 255 * targets))
    return Collage(image, targets, known, table)


def _degrade(image: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """What a camera does to a picture, as often as the user's frames are noisy."""
    if rng.random() > (0.9 if noise > 0.5 else 0.08):
        return image
    grain = rng.uniform(0, 1 + noise) * rng.standard_normal(image.shape, np.float32)
    image = np.clip(image + grain + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < 0.25:
        return image
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=int(rng.integers(75, 98)))
    return np.asarray(Image.open(file))


def make_collages(material: Material, count: int, seed: int) -> Collage:
    """About `count` collages, half of cut-outs and half of drawn blocks."""
    tables = np.asarray(jax.jit(jax.vmap(detector.table_colour))(material.frames))
    shape = material.coverage.shape[1:]

    @jax.jit
    def compose_batch(backdrops: tuple, pieces: Cutouts | None, number: int) -> Collage:
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), _BATCH)
        one = functools.partial(compose, material.style)
        return jax.lax.map(lambda inputs: one(*inputs), (backdrops, pieces, keys))

    def make_batch(number: int) -> Collage:
        rng, backdrops = np.random.default_rng([seed, number]), []
        for index in rng.integers(len(tables), size=_BATCH):
            window = crops.window(rng, rng.integers(shape), shape)
            frame, coverage = material.frames[index], material.coverage[index]
            backdrops.append((frame[window], coverage[window], tables[index]))
        chosen = rng.integers(len(material.cutouts.level), size=(_BATCH, PIECES))
        pieces = Cutouts(*(field[chosen] for field in material.cutouts)) if number % 2 else None
        batch = jax.device_get(compose_batch(crops.stack(backdrops), pieces, number))
        images = [_degrade(image, material.style.noise, rng) for image in batch.image]
        return batch._replace(image=np.stack(images))

    total = -(-count // _BATCH)
    batches = tqdm(threads.each(make_batch, range(total)), "making collages", total, mininterval=1)
    return jax.tree.map(lambda *fields: np.concatenate(fields), *batches)
