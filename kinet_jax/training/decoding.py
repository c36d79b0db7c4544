"""Trains the image decoder to rebuild one frame of a clip from another."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax.compiling import hasty_jit, quick_jit
from kinet_jax.model import decoder, matching, world
from kinet_jax.model.world import Model
from kinet_jax.training.loop import Stage, fit

_PAIRS = 128
_BATCH = 2


def reconstruction_loss(params: Any, batch: tuple, key: jax.Array) -> tuple[jax.Array, dict]:
    drafts, targets = batch
    errors = jnp.abs(jnp.asarray(decoder.Decoder().apply(params, drafts)) - targets / 255)
    return 100 * errors.mean(), {"draft": 100 * jnp.abs(drafts[..., :3] - targets / 255).mean()}


@quick_jit
def _draft(model: Model, reference: jax.Array, target: jax.Array) -> jax.Array:
    poses = matching.match(world.encode(model, reference), world.encode(model, target))
    return decoder.draft(model, reference, poses)


def examples(model: Model, clips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drafts of a frame from another of its clip [C, frames, H, W, 3], and the true frames."""
    return np.stack([_draft(model, *clip[:2]) for clip in clips[:_PAIRS]]), clips[:_PAIRS, 1]


def train_decoder(
    run: Path, stage: Stage, model: Model, drafts: np.ndarray, targets: np.ndarray
) -> Model:
    """Returns the model with a decoder, trained on its `examples`."""

    def sample(rng: np.random.Generator) -> tuple:
        index = rng.integers(len(drafts), size=_BATCH)
        return drafts[index], targets[index]

    params = hasty_jit(decoder.Decoder().init)(jax.random.key(stage.seed), drafts[0])
    params = fit(run, stage, reconstruction_loss, params, sample)
    return model.replace(params=model.params | {"decoder": params})
