"""A GPU gives what the CPU gives. Without one these skip; `make test-gpu` runs them."""

import functools

import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

import kinet_jax
from kinet_jax.evaluation import metrics, scanned, trials
from kinet_jax.sim.config import SceneConfig
from kinet_jax.sim.tables import Tables
from kinet_jax.training import transitions

pytestmark = pytest.mark.gpu

TOLERANCE = 5e-5  # Metres: under a hundredth of a pixel.


@pytest.fixture(scope="module", autouse=True)
def gpu():
    if jax.default_backend() != "gpu":
        pytest.skip("JAX finds no GPU")


@pytest.fixture(scope="module")
def tables():
    return Tables(SceneConfig(), range(32), trials.TRIAL_STREAM)


def on_both(function, *arguments):
    """The results on the GPU and on the CPU."""
    return [
        jax.device_get(jax.jit(function)(*jax.device_put(arguments, device)))
        for device in (jax.local_devices()[0], jax.local_devices(backend="cpu")[0])
    ]


def test_encode_and_predict_agree(model, tables):
    found, expected = on_both(jax.vmap(kinet_jax.encode, (None, 0)), model, tables.images())
    np.testing.assert_array_equal(found.present, expected.present)
    assert np.abs(found.position - expected.position)[expected.present].max() < TOLERANCE

    predict = jax.vmap(kinet_jax.predict, (None, 0, 0))
    after, expected_after = on_both(predict, model, expected, tables.random_actions())
    assert np.abs(expected_after.position - expected.position).max() > 0.005
    assert np.abs(after.position - expected_after.position)[expected.present].max() < TOLERANCE


def test_a_train_step_agrees(model, unseen_data):
    start = {name: model.params[name] for name in ("interaction", "posterior")}
    optimiser, batch = optax.sgd(1.0), transitions.gather(model, unseen_data, [0, 1], 60)

    def loss(params, batch, key):
        return kinet_jax.dynamics_loss(model.replace(params=params), batch, key)

    step = functools.partial(kinet_jax.train_step, loss, optimiser)
    results = on_both(step, start, optimiser.init(start), batch, jax.random.key(0))
    update, expected = (ravel_pytree(each[0])[0] - ravel_pytree(start)[0] for each in results)
    assert results[0][2]["loss"] == pytest.approx(results[1][2]["loss"], rel=0.01)
    assert np.linalg.norm(update - expected) < 0.05 * np.linalg.norm(expected)


def test_scanned_trials_place_the_objects(shipped_run, tables):
    outcome = scanned.run_trials(shipped_run, tables, kinet_jax.PlanConfig(), 40)
    assert np.mean(outcome.distances_mm[:, -1].max(axis=-1) < metrics.PLACED_MM) >= 0.9
