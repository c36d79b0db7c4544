"""The detector's loss, in the layout and the precision that make it fast."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

from kinet_jax.compiling import hasty_jit
from kinet_jax.model import detector
from kinet_jax.training import perception
from kinet_jax.training.step import differentiate


@pytest.fixture(scope="module")
def batch(unseen_data):
    """Crops of odd sides, with made-up targets and gains that leave the exposure alone."""
    rng, images = np.random.default_rng(0), unseen_data.episode(0).images[:2, 20:77, 20:75]
    targets, known = rng.integers(256, size=(2, 57, 55, 2)), rng.random((2, 57, 55)) < 0.8
    gains = np.tile([0.35 / 0.55, 0.5, 0.5, 0.5], (2, 1))
    return images, targets, known, np.median(images, axis=(1, 2)), gains


def test_the_loss_is_the_weighted_cross_entropy(batch, model):
    images, targets, known, tables, _ = batch
    network, params = detector.Detector(), model.params["detector"]
    logits = hasty_jit(network.apply)(params, jax.vmap(detector.normalise)(images, tables))
    errors = known[..., None] * np.array(optax.sigmoid_binary_cross_entropy(logits, targets / 255))
    _, parts = hasty_jit(functools.partial(perception.collage_loss, network))(params, batch, None)
    assert parts["coverage"] == pytest.approx(errors[..., 0].mean(), rel=1e-3)
    seam = np.mean(errors[..., 1] * (1 + targets[..., 1] / 255))
    assert parts["seam"] == pytest.approx(seam, rel=1e-3)


def test_bfloat16_gives_nearly_the_same_gradients_in_float32(batch, model):
    def gradients(dtype):
        loss = functools.partial(perception.collage_loss, detector.Detector(dtype=dtype))
        step = hasty_jit(functools.partial(differentiate, loss))
        return ravel_pytree(step(model.params["detector"], batch, None)[0])[0]

    exact, rounded = gradients(jnp.float32), gradients(jnp.bfloat16)
    assert rounded.dtype == jnp.float32
    assert 0 < np.linalg.norm(rounded - exact) < 0.05 * np.linalg.norm(exact)
