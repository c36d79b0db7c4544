"""Four CPU devices give what one gives."""

import pickle

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from kinet_jax import devices
from kinet_jax.training import transitions
from tests.scaling import job

HALVED = [0, 1, 1, 0.75, 1, 0.625, 0.75, 0.875, 1, 0.5625, 0.625, 0.6875, 0.75]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("four")


@pytest.fixture(scope="module")
def four(folder):
    return job.launch(job.on_devices, folder, count=1, local_devices=4)[0][0]


@pytest.mark.parametrize("size", job.BATCHES)
def test_four_devices_learn_what_one_does(four, size, tmp_path):
    weights, _ = job.train(tmp_path, size)
    assert np.diag(weights).min() > 0.2
    np.testing.assert_allclose(four["weights"][size], weights, atol=1e-5)


def test_each_device_holds_a_quarter_of_a_batch(four):
    assert four["shards"] == [(2,)] * 4


def test_a_stage_begun_on_four_devices_resumes_on_one(four, folder):
    weights, drawn = job.train(folder / "broken")
    assert drawn == 50
    np.testing.assert_allclose(weights, four["weights"][8], atol=1e-5)


def test_scenes_keep_their_order_over_devices_and_chunks(four):
    assert four["mapped_on"] == 4
    for mapped in (*four["mapped"], job.map_scenes(13, chunk=4)):
        assert len(mapped) >= 12 and mapped.tolist() == HALVED[: len(mapped)]


def test_working_memory_does_not_grow_with_the_scenes():
    def working_bytes(count):
        def spread(_, row):
            return jax.numpy.sort(row[:, None] * row).sum()

        mapped = jax.jit(lambda rows: devices.map_scenes(spread, None, (rows,), chunk=4))
        return mapped.lower(np.ones((count, 256))).compile().memory_analysis().temp_size_in_bytes

    assert 0 < working_bytes(400) < 1.5 * working_bytes(40)


@pytest.mark.slow
def test_the_real_dynamics_loss_has_the_same_gradients(model, unseen_data, tmp_path):
    batch = transitions.gather(model, unseen_data, [0], 18)
    (tmp_path / "batch").write_bytes(pickle.dumps(batch))
    (split,), _ = job.launch(job.dynamics_gradients, tmp_path, count=1, local_devices=4)
    whole, split = (ravel_pytree(each)[0] for each in (job.dynamics_gradients(tmp_path), split))
    assert np.linalg.norm(split - whole) < 1e-3 * np.linalg.norm(whole)
