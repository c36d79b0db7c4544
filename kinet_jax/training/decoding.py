"""Trains the image decoder to rebuild one frame of a clip from another."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kinet_jax import threads
from kinet_jax.compiling import quick_jit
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


def train_decoder(run: Path, stage: Stage, model: Model, clips: np.ndarray) -> Model:
    """Returns the model with a decoder, trained on clips [C, frames, H, W, 3]."""
    drafts = np.stack(list(threads.each(lambda clip: _draft(model, *clip[:2]), clips[:_PAIRS])))

    def sample(rng: np.random.Generator) -> tuple:
        index = rng.integers(len(drafts), size=_BATCH)
        return drafts[index], clips[index, 1]

    params = jax.jit(decoder.Decoder().init)(jax.random.key(stage.seed), drafts[0])
    params = fit(run, stage, reconstruction_loss, params, sample)
    return model.replace(params=model.params | {"decoder": params})
