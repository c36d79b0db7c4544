"""Trains the detector from frames alone: first on what moves, then on collages of it."""

import dataclasses
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from kinet_jax import threads
from kinet_jax.compiling import hasty_jit
from kinet_jax.data.store import Dataset
from kinet_jax.errors import KinetError
from kinet_jax.model import detector
from kinet_jax.model.detector import Detector, Params
from kinet_jax.training import collage, crops, cutouts
from kinet_jax.training.loop import Stage, fit
from kinet_jax.training.step import Diagnostics

_CLIPS = 320
_FRAMES_PER_CLIP = 4
_PAIRS, _BATCH = 8, 32  # Of frames for the first stage, and collages for the second.
_MAX_COLLAGES = 24_000
# What a covered pixel costs, as a share of a changed pixel that nothing covers. It is low
# because a thing that could have moved often has not.
_COVERAGE_PRICE = 0.25
# A piece under this share of the area of the smaller things in the data is not a thing.
_LEAST_AREA = 0.45


def sample_clips(data: Dataset, seed: int) -> np.ndarray:
    """A pool of fixed size [clips, frames, H, W, 3]; each clip spans much of one episode."""
    rng = np.random.default_rng(seed)
    episodes = rng.permutation(data.split("train"))[:_CLIPS]
    clips = []
    for index in tqdm(episodes, "reading frames", mininterval=1):
        images = data.episode(int(index)).images
        for _ in range(_CLIPS // len(episodes)):
            parts = (np.arange(_FRAMES_PER_CLIP) + rng.random(_FRAMES_PER_CLIP)) / _FRAMES_PER_CLIP
            clips.append(images[(parts * len(images)).astype(int)])
    return np.stack(clips)


def _changes(pair: np.ndarray) -> np.ndarray:
    """Marks the pixels [H, W] that differ between two frames by more than light and noise do."""
    first, second = pair.astype(np.float32)
    gain = np.median(((first + 5) / (second + 5))[::4, ::4], axis=(0, 1))
    difference = np.linalg.norm(first - gain * second, axis=-1)
    return difference > max(0.12 * float(first.mean()), 4 * float(np.median(difference)), 8)


def motion_loss(
    network: Detector, params: Params, batch: tuple, key: jax.Array
) -> tuple[jax.Array, Diagnostics]:
    """Reconstruction: outside the keypoint maps, one frame must give another of its episode.

    The detector sees one frame at a time, so the cheapest way to cover every changed pixel is to
    cover the things that can move. Marks on the table never change, and stay uncovered.
    """
    pairs, tables, changed = batch
    images = jax.vmap(jax.vmap(detector.normalise))(pairs, tables)
    logits = jnp.asarray(network.apply(params, images))[..., 0]
    log_bare = jax.nn.log_sigmoid(-logits).sum(axis=1)
    missed = -jnp.mean(changed * jnp.log(1e-6 - jnp.expm1(log_bare)))
    price = -_COVERAGE_PRICE * jnp.mean(~changed * log_bare)
    return 10 * (missed + price), {"missed": missed, "price": price}


def _learn_motion(run: Path, stage: Stage, network: Detector, clips: np.ndarray) -> Params:
    pairs = clips[:, [0, -1]]
    tables = np.asarray(jax.jit(jax.vmap(jax.vmap(detector.table_colour)))(pairs))
    changes = np.stack([_changes(pair) for pair in pairs])
    active = np.flatnonzero(changes.any(axis=(1, 2)))
    if not len(active):
        raise KinetError("nothing moves in the training episodes, so there is nothing to learn")

    def sample(rng: np.random.Generator) -> tuple:
        rows = []
        for index in rng.choice(active, _PAIRS):
            changed = changes[index]
            near = changed if rng.random() < 0.7 else np.ones_like(changed)
            centre = np.array(np.unravel_index(rng.choice(np.flatnonzero(near)), near.shape))
            window = crops.window(rng, centre, near.shape)
            rows.append((pairs[index][:, *window], tables[index], changed[window]))
        return crops.stack(rows)

    params = hasty_jit(network.init)(jax.random.key(stage.seed), jnp.zeros((8, 8, 3)))
    return fit(run, stage, functools.partial(motion_loss, network), params, sample, separable=True)


def collage_loss(
    network: Detector, params: Params, batch: tuple, key: jax.Array
) -> tuple[jax.Array, Diagnostics]:
    images, targets, known, tables, gains = batch
    exposure = (0.65 + 0.55 * gains[:, :1]) * (0.9 + 0.2 * gains[:, 1:])
    images = jax.vmap(detector.normalise)(images * exposure[:, None, None], tables * exposure)
    targets = targets / 255
    # Seams are rare, and one that is missed joins two things.
    weights = known[..., None] * (1 + jnp.array([0, 1]) * targets) / known.size
    logits, targets, weights = map(
        detector.fold, (jnp.asarray(network.apply(params, images)), targets, weights)
    )
    errors = weights * (jax.nn.softplus(logits) - targets * logits)
    coverage, seam = errors.sum(axis=(0, 1, 2)).reshape(-1, 2).sum(axis=0)
    return 10 * (coverage + seam), {"coverage": coverage, "seam": seam}


def _learn_collages(
    run: Path, stage: Stage, network: Detector, params: Params, material: cutouts.Material
) -> Params:
    @functools.cache  # A stage that has finished before asks for no batch.
    def pool() -> collage.Collage:
        # A collage costs as much to make as to learn from, so each is used several times.
        count = min(stage.steps * _BATCH // 4, _MAX_COLLAGES)
        return collage.make_collages(material, count, stage.seed)

    def sample(rng: np.random.Generator) -> tuple:
        index = rng.integers(len(pool().table), size=_BATCH)
        *pictures, tables = (field[index] for field in pool())
        side, gains = rng.choice([1, -1]), rng.random((_BATCH, 4), np.float32)
        return *(picture[:, :, ::side] for picture in pictures), tables, gains

    return fit(run, stage, functools.partial(collage_loss, network), params, sample, separable=True)


def train_detector(
    run: Path, stage: Stage, clips: np.ndarray, bfloat16: bool | None = None
) -> Params:
    """Returns the detector's parameters, learned from the pool of `sample_clips`."""
    bfloat16 = jax.default_backend() != "cpu" if bfloat16 is None else bfloat16
    network = Detector(dtype=jnp.bfloat16 if bfloat16 else jnp.float32)
    motion = dataclasses.replace(stage, name="motion", steps=stage.steps // 5)
    params = _learn_motion(run, motion, network, clips)
    find = jax.jit(jax.vmap(lambda image: detector.detect(params, image)[..., 0] > 0))
    material = cutouts.harvest(clips, np.stack(list(threads.each(find, clips))))
    rest = dataclasses.replace(stage, steps=stage.steps - motion.steps)
    areas = np.sum(material.cutouts.level > 0, axis=(1, 2))
    things = {
        "least_area": np.float32(_LEAST_AREA * np.quantile(areas, 0.1)),
        "patchy_share": np.float32(material.style.patchy_share),
    }
    return _learn_collages(run, rest, network, params, material) | {"things": things}
